# CPack runs this as it packs, when the build has read the version from git.
file(STRINGS ${CPACK_GABION_VERSION_FILE} CPACK_PACKAGE_VERSION)
