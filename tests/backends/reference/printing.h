// Records on standard output, which records.py reads. A record is one line of JSON, followed by the
// bytes of each of its blobs.
#pragma once

#include <cstddef>
#include <span>

#include "core/program/program.h"

namespace actuon::testing {

/// The operator, its attributes, and the views of its inputs and then its output. Enumerators are
/// printed as numbers.
void print_step_fields(const Step& step, const Program& program);

/// Closes a line that has at least one field, and prints the blobs.
void end_record(std::span<const std::span<const std::byte>> blobs = {});

}  // namespace actuon::testing
