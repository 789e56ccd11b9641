// What every function of the C API does on the way in and on the way out.
#pragma once

#include <actuon.h>

#include <array>
#include <cstddef>
#include <cstring>
#include <span>
#include <type_traits>

#include "core/bundle/names.h"
#include "core/bundle/pixels.h"
#include "core/runtime/model.h"

namespace actuon {

/// Gives an outcome to a C caller.
actuon_status report_to(actuon_error* error, const Status& status);

Status check_not_null(const char* name, const void* pointer);

/// The sizes that a struct had in earlier headers. One that has grown is only ever touched through
/// `copy_in` and `copy_out`.
template <typename Struct>
inline constexpr std::array<std::size_t, 0> kEarlierSizes{};
template <>
inline constexpr std::array kEarlierSizes<actuon_options>{offsetof(actuon_options, cuda_plan),
                                                          offsetof(actuon_options, control),
                                                          offsetof(actuon_options, workers)};
template <>
inline constexpr std::array kEarlierSizes<actuon_model_info>{
    offsetof(actuon_model_info, step_count), offsetof(actuon_model_info, history),
    offsetof(actuon_model_info, fixed_task)};
template <>
inline constexpr std::array kEarlierSizes<actuon_control>{
    offsetof(actuon_control, real_time_chunking), offsetof(actuon_control, joint_names)};
template <>
inline constexpr std::array kEarlierSizes<actuon_guards>{offsetof(actuon_guards, pose_names)};
template <>
inline constexpr std::array kEarlierSizes<actuon_expectation>{offsetof(actuon_expectation, flags)};
template <>
inline constexpr std::array kEarlierSizes<actuon_observation>{
    offsetof(actuon_observation, capture_time_ns)};
template <>
inline constexpr std::array kEarlierSizes<actuon_step_result>{
    offsetof(actuon_step_result, started_chunk)};
template <>
inline constexpr std::array kEarlierSizes<actuon_counters>{
    offsetof(actuon_counters, deadline_misses)};

/// `size` is the first member of a caller's struct.
Status check_size(const char* name, const std::size_t* size, std::span<const std::size_t> earlier,
                  std::size_t current);

template <typename Struct>
Status check_struct(const char* name, const Struct* value) {
  return check_size(name, reinterpret_cast<const std::size_t*>(value), kEarlierSizes<Struct>,
                    sizeof(Struct));
}

template <typename Struct>
Status check_optional_struct(const char* name, const Struct* value) {
  return value != nullptr ? check_struct(name, value) : ok();
}

/// A caller's struct, with zero in the members that its header lacks.
template <typename Struct>
Result<Struct> copy_in(const char* name, const Struct* theirs) {
  ACTUON_TRY(check_struct(name, theirs));
  Struct ours{};
  std::memcpy(&ours, theirs, *reinterpret_cast<const std::size_t*>(theirs));
  return ours;
}

/// Fills in the members that the caller's header has.
template <typename Struct>
Status copy_out(const char* name, Struct ours, Struct* theirs) {
  ACTUON_TRY(check_struct(name, theirs));
  ours.size = *reinterpret_cast<const std::size_t*>(theirs);
  std::memcpy(theirs, &ours, ours.size);
  return ok();
}

/// A C caller may store any number in an enum, which C++ may not load as one.
template <typename Enum>
unsigned number_in(const Enum& member) {
  std::underlying_type_t<Enum> number;
  std::memcpy(&number, &member, sizeof(number));
  return number;
}

/// The model behind a handle, if it is usable.
Result<const Model*> model_of(const actuon_model* handle);

/// The C API keeps 0 for a default.
constexpr actuon_guidance_schedule option_for(GuidanceSchedule schedule) {
  return static_cast<actuon_guidance_schedule>(static_cast<int>(schedule) + ACTUON_SCHEDULE_ZEROS);
}
static_assert(option_for(GuidanceSchedule::Exponential) == ACTUON_SCHEDULE_EXP);

/// The index of the named input, or a refusal that lists the right names.
Result<std::size_t> find_input(const Signature& signature, const char* name);

/// A caller's names, if they are the bundle's in some order.
Result<NameList> order_of(const char* const* names, std::size_t count, NameList bundles);

}  // namespace actuon
