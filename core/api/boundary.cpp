#include "core/api/boundary.h"

#include <algorithm>
#include <cstdio>

namespace actuon {
namespace {

template <typename Ours, typename Theirs>
constexpr bool same(Ours ours, Theirs theirs) {
  return static_cast<int>(ours) == static_cast<int>(theirs);
}

// Enumerators are cast across the boundary. Both sides only append, so the last of each must agree.
static_assert(same(Code::PermissionDenied, ACTUON_PERMISSION_DENIED) &&
              same(DType::I32, ACTUON_INT32) && same(InputKind::Image, ACTUON_IMAGE) &&
              same(PixelFormat::Nv12, ACTUON_NV12) &&
              same(JointKind::Velocity, ACTUON_JOINT_VELOCITY) &&
              same(Freshness::Held, ACTUON_HELD) && same(kMaxRank, ACTUON_MAX_RANK));

}  // namespace

actuon_status report_to(actuon_error* error, const Status& status) {
  if (!status.ok() && error != nullptr) {
    std::snprintf(error->message, sizeof(error->message), "%s", status.message());
  }
  return static_cast<actuon_status>(status.code());
}

Status check_not_null(const char* name, const void* pointer) {
  return pointer != nullptr ? ok() : invalid_argument("%s is null", name);
}

Status check_size(const char* name, const std::size_t* size, std::span<const std::size_t> earlier,
                  std::size_t current) {
  ACTUON_TRY(check_not_null(name, size));
  if (*size != current && std::find(earlier.begin(), earlier.end(), *size) == earlier.end()) {
    return invalid_argument("%s: expected a size member of %zu, got %zu; start it with ACTUON_INIT",
                            name, current, *size);
  }
  return ok();
}

Result<const Model*> model_of(const actuon_model* handle) {
  ACTUON_TRY(check_not_null("model", handle));
  const auto* model = reinterpret_cast<const Model*>(handle);
  ACTUON_TRY(model->check_usable());
  return model;
}

Result<std::size_t> find_input(const Signature& signature, const char* name) {
  ACTUON_TRY(check_not_null("an input's name", name));
  for (std::size_t index = 0; index < signature.inputs.size(); ++index) {
    if (std::strcmp(signature.inputs[index].name, name) == 0) {
      return index;
    }
  }
  Status refusal = invalid_argument("there is no input named %s; the inputs are", name);
  const char* separator = " ";
  for (const Input& input : signature.inputs) {
    refusal = invalid_argument("%s%s%s", refusal.message(), separator, input.name);
    separator = ", ";
  }
  return refusal;
}

Result<NameList> order_of(const char* const* names, std::size_t count, NameList bundles) {
  ACTUON_TRY(check_not_null("the list of names", names));
  const std::span given(names, count);
  for (const char* name : given) {
    ACTUON_TRY(check_not_null("a name", name));
  }
  ACTUON_TRY(check_permutation(given, bundles));
  return NameList(given);
}

}  // namespace actuon

const char* actuon_version(void) {
  return ACTUON_VERSION;
}

const char* actuon_status_name(actuon_status status) {
  constexpr const char* kNames[] = {
      "ok",           "invalid argument", "invalid bundle",   "unsupported", "out of memory",
      "I/O error",    "unavailable",      "device error",     "timeout",     "non-finite action",
      "check failed", "invalid state",    "permission denied"};
  static_assert(std::size(kNames) == ACTUON_PERMISSION_DENIED + 1);
  const unsigned index = actuon::number_in(status);
  return index < std::size(kNames) ? kNames[index] : "unknown status";
}
