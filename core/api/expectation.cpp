#include "core/api/expectation.h"

#include <cinttypes>

#include "core/api/boundary.h"

namespace actuon {
namespace {

Status check_text(const char* what, const char* expected, const char* actual) {
  if (expected != nullptr && std::strcmp(expected, actual) != 0) {
    return {Code::CheckFailed, "%s: expected %s, but the bundle %s%s",    what,
            expected,          *actual == '\0' ? "does not say" : "has ", actual};
  }
  return ok();
}

Status check_count(const char* what, std::size_t expected, std::size_t actual) {
  if (expected != 0 && expected != actual) {
    return {Code::CheckFailed, "expected %zu %s, but the bundle has %zu", expected, what, actual};
  }
  return ok();
}

Status check_feature(const actuon_feature& expected, const Input& input, DType type) {
  if (expected.rank > kMaxRank) {
    return invalid_argument("expected a rank up to %d, got %u", kMaxRank, expected.rank);
  }
  Dims shape;
  for (std::uint32_t axis = 0; axis < expected.rank; ++axis) {
    shape.push_back(expected.shape[axis]);
  }
  if (number_in(expected.kind) != static_cast<unsigned>(input.kind) ||
      number_in(expected.dtype) != static_cast<unsigned>(type) ||
      number_in(expected.format) != static_cast<unsigned>(input.format) || shape != input.shape) {
    return {Code::CheckFailed,
            "expected %s of %s %s with %s, but the bundle has %s of %s %s with %s%s",
            number_in(expected.kind) == ACTUON_IMAGE ? "an image" : "a vector",
            name_of(static_cast<DType>(number_in(expected.dtype))),
            text_of(shape).c_str(),
            name_of(static_cast<PixelFormat>(number_in(expected.format))),
            input.kind == InputKind::Image ? "an image" : "a vector",
            name_of(type),
            text_of(input.shape).c_str(),
            name_of(input.format),
            input.kind == InputKind::Image ? "; export with --camera to accept these frames" : ""};
  }
  return ok();
}

Status check_inputs(const actuon_expectation& expected, const Bundle& bundle) {
  if (expected.input_count != 0) {
    ACTUON_TRY(check_not_null("inputs", expected.inputs));
  }
  for (std::size_t index = 0; index < expected.input_count; ++index) {
    const actuon_feature& feature = expected.inputs[index];
    ACTUON_TRY(check_struct("an input", &feature));
    ACTUON_TRY(check_not_null("an input's name", feature.name));
    for (const actuon_feature& earlier : std::span(expected.inputs, index)) {
      if (std::strcmp(earlier.name, feature.name) == 0) {
        return invalid_argument("%s is listed twice", feature.name);
      }
    }
    const Result<std::size_t> found = find_input(bundle.signature, feature.name);
    ACTUON_TRY(found.status().as(Code::CheckFailed));
    const Input& input = bundle.signature.inputs[found.value()];
    const DType type = bundle.program.buffers()[input.buffer].type;
    ACTUON_TRY(check_feature(feature, input, type).within("%s", input.name));
  }
  return check_count("inputs", expected.input_count, bundle.signature.inputs.size());
}

/// A vector that has the joints' names would be filled in the joints' order.
Status check_same_order(NameList elements, NameList joints) {
  if (!check_permutation(joints, elements).ok()) {
    return ok();
  }
  for (std::size_t index = 0; index < joints.size(); ++index) {
    ACTUON_TRY(check_text("name", joints[index], elements[index]).within("element %zu", index));
  }
  return ok();
}

Status check_joint_names(const actuon_expectation& expected, const Signature& signature) {
  const Status matching =
      order_of(expected.joint_names, expected.joint_count, signature.joints).status();
  if (expected.flags == ACTUON_ANY_JOINT_ORDER) {
    return matching.as(Code::CheckFailed).within("joints");
  }
  const auto with_cure = [&](const Status& failure) {
    if (failure.ok()) {
      return ok();
    }
    return matching.ok()
               ? Status(failure.code(), "%s; map the names, and set ACTUON_ANY_JOINT_ORDER",
                        failure.message())
               : Status(failure.code(), "%s; %s", failure.message(), matching.message());
  };
  // In order, a null name matches any and an empty one an unknown, so `matching` may have failed.
  for (std::size_t index = 0; index < expected.joint_count; ++index) {
    ACTUON_TRY(
        with_cure(check_text("name", expected.joint_names[index], signature.joints[index].name)
                      .within("joint %zu", index)));
  }
  for (const Input& input : signature.inputs) {
    ACTUON_TRY(with_cure(check_same_order(input.names, signature.joints).within("%s", input.name)));
  }
  return ok();
}

}  // namespace

Status check_expectation(const actuon_expectation& theirs, const Bundle& bundle) {
  ACTUON_ASSIGN(const actuon_expectation expected, copy_in("options.expected", &theirs));
  if (expected.flags > ACTUON_ANY_JOINT_ORDER) {
    return invalid_argument("flags: expected 0 or ACTUON_ANY_JOINT_ORDER, got %" PRIu64,
                            expected.flags);
  }
  const Signature& signature = bundle.signature;
  if (expected.joint_names != nullptr && expected.joint_count == 0) {
    return invalid_argument("joint_names needs joint_count");
  }
  if (expected.inputs != nullptr && expected.input_count == 0) {
    return invalid_argument("inputs needs input_count");
  }
  ACTUON_TRY(check_inputs(expected, bundle));
  ACTUON_TRY(check_count("joints", expected.joint_count, signature.joints.size()));
  ACTUON_TRY(expected.joint_names != nullptr ? check_joint_names(expected, signature) : ok());
  if (expected.frame_rate != 0 && static_cast<float>(expected.frame_rate) != signature.frame_rate) {
    return {Code::CheckFailed, "frame rate: expected %g, but the bundle has %g (0 if unknown)",
            expected.frame_rate, signature.frame_rate};
  }
  ACTUON_TRY(check_text("robot type", expected.robot_type, signature.robot_type));
  return check_text("content id", expected.content_id, bundle.content_id.data());
}

}  // namespace actuon
