#pragma once

/// Lists, in order, the members that are sent or stored. The format is positional: any change to such a list needs a
/// new `wire_version` or, for a stored type, a new `format_version`.
#define GABION_FIELDS(...)             \
    template <class Archive>           \
    void serialize(Archive& archive) { \
        archive(__VA_ARGS__);          \
    }

#define GABION_NO_FIELDS     \
    template <class Archive> \
    void serialize(Archive& /*archive*/) {}
