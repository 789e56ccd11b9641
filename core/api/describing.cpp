// The C API's view of a model's signature.
#include <algorithm>

#include "core/api/boundary.h"
#include "core/text/prompt.h"

namespace actuon {
namespace {

Status check_index(const char* what, std::size_t index, std::size_t count) {
  return index < count ? ok() : invalid_argument("there is no %s %zu of %zu", what, index, count);
}

Status describe(const Input& input, const Program& program, actuon_feature* feature) {
  ACTUON_TRY(check_struct("feature", feature));
  *feature = {.size = feature->size,
              .name = input.name,
              .kind = static_cast<actuon_feature_kind>(input.kind),
              .dtype = static_cast<actuon_dtype>(program.buffers()[input.buffer].type),
              .format = static_cast<actuon_pixel_format>(input.format),
              .rank = static_cast<std::uint32_t>(input.shape.rank)};
  std::copy(input.shape.begin(), input.shape.end(), feature->shape);
  return ok();
}

std::size_t longest_history(const Signature& signature) {
  std::size_t longest = 1;
  for (const Input& input : signature.inputs) {
    longest = std::max<std::size_t>(longest, input.history);
  }
  return longest;
}

void describe_text(const Bundle& bundle, actuon_model_info& info) {
  info.fixed_task = bundle.signature.fixed_task;
  info.reads_text = bundle.prompt != nullptr || info.fixed_task != nullptr ? 1 : 0;
  info.max_task_bytes =
      info.fixed_task != nullptr ? std::strlen(info.fixed_task) : max_text_bytes(bundle);
  info.prompt_tokens = bundle.prompt != nullptr ? bundle.prompt->length() : 0;
}

void describe_guidance(const Model& model, actuon_model_info& info) {
  if (model.bundle().signature.guidance.present()) {
    const GuidanceSettings& settings = model.control().guidance;
    info.real_time_chunking = 1;
    info.guidance_schedule = option_for(settings.schedule);
    info.guidance_horizon = settings.horizon;
    info.max_guidance_weight = settings.max_weight;
  }
}

Result<const Input*> vector_input(const Signature& signature, std::size_t index) {
  ACTUON_TRY(check_index("input", index, signature.inputs.size()));
  const Input& input = signature.inputs[index];
  if (input.kind != InputKind::Vector) {
    return invalid_argument("expected a vector input, got the image %s", input.name);
  }
  return &input;
}

Status map_names(const char* const* names, std::size_t count, NameList bundles,
                 std::size_t* places) {
  if (places == nullptr) {
    return invalid_argument("expected room for %zu places", count);
  }
  ACTUON_ASSIGN(const NameList given, order_of(names, count, bundles));
  for (std::size_t index = 0; index < count; ++index) {
    places[index] = *bundles.find(given[index]);
  }
  return ok();
}

/// Runs `work`, a `Status(const Model&, const Signature&)`, if the handle is usable.
template <typename Work>
actuon_status with_model(const actuon_model* handle, actuon_error* error, Work work) {
  const Result<const Model*> model = model_of(handle);
  return report_to(
      error, model.ok() ? work(*model.value(), model.value()->bundle().signature) : model.status());
}

}  // namespace
}  // namespace actuon

using namespace actuon;

actuon_status actuon_model_describe(const actuon_model* model, actuon_model_info* info,
                                    actuon_error* error) {
  return with_model(model, error, [&](const Model& opened, const Signature& signature) -> Status {
    const DeviceReport report = opened.loaded().report();
    actuon_model_info known{.policy = signature.policy,
                            .content_id = opened.bundle().content_id.data(),
                            .robot_type = signature.robot_type,
                            .device = report.name,
                            .frame_rate = signature.frame_rate,
                            .input_count = signature.inputs.size(),
                            .output_count = 1,
                            .joint_count = signature.joints.size(),
                            .metadata_count = signature.metadata.size(),
                            .chunk_length = signature.chunk_length,
                            .actions_per_chunk = opened.bundle().schedule.actions_per_chunk,
                            .driver_bytes = report.driver_bytes,
                            .step_count = opened.bundle().program.step_count(),
                            .plan_id = report.plan_id,
                            .plan_fallback = report.plan_fallback,
                            .library_fallback = report.fallback,
                            .history = longest_history(signature),
                            .draw_count = signature.draws.size()};
    describe_text(opened.bundle(), known);
    describe_guidance(opened, known);
    return copy_out("info", known, info);
  });
}

actuon_status actuon_model_input(const actuon_model* model, size_t index, actuon_feature* input,
                                 actuon_error* error) {
  return with_model(model, error, [&](const Model& opened, const Signature& signature) -> Status {
    ACTUON_TRY(check_index("input", index, signature.inputs.size()));
    return describe(signature.inputs[index], opened.bundle().program, input);
  });
}

actuon_status actuon_model_output(const actuon_model* model, size_t index, actuon_feature* output,
                                  actuon_error* error) {
  return with_model(model, error, [&](const Model& opened, const Signature& signature) -> Status {
    ACTUON_TRY(check_index("output", index, 1));
    const Dims shape{signature.chunk_length, static_cast<std::int64_t>(signature.joints.size())};
    return describe({.name = "action", .shape = shape, .buffer = signature.chunk_buffer},
                    opened.bundle().program, output);
  });
}

actuon_status actuon_model_joint(const actuon_model* model, size_t index, actuon_joint* joint,
                                 actuon_error* error) {
  return with_model(model, error, [&](const Model&, const Signature& signature) -> Status {
    ACTUON_TRY(check_index("joint", index, signature.joints.size()));
    ACTUON_TRY(check_struct("joint", joint));
    const Joint& known = signature.joints[index];
    *joint = {.size = joint->size,
              .name = known.name,
              .unit = known.unit,
              .kind = static_cast<actuon_joint_kind>(known.kind),
              .minimum = known.minimum,
              .maximum = known.maximum,
              .spread = known.spread};
    return ok();
  });
}

actuon_status actuon_model_draw(const actuon_model* model, size_t index, actuon_draw_info* draw,
                                actuon_error* error) {
  return with_model(model, error, [&](const Model&, const Signature& signature) -> Status {
    ACTUON_TRY(check_index("draw", index, signature.draws.size()));
    const Draw& stored = signature.draws[index];
    actuon_draw_info known{.distribution = static_cast<actuon_distribution>(stored.distribution),
                           .bound = static_cast<std::uint32_t>(stored.bound),
                           .rank = static_cast<std::uint32_t>(stored.shape.rank)};
    std::copy(stored.shape.begin(), stored.shape.end(), known.shape);
    return copy_out("draw", known, draw);
  });
}

actuon_status actuon_model_metadata(const actuon_model* model, size_t index, const char** key,
                                    const char** value, actuon_error* error) {
  return with_model(model, error, [&](const Model&, const Signature& signature) -> Status {
    ACTUON_TRY(check_index("metadata entry", index, signature.metadata.size()));
    ACTUON_TRY(check_not_null("key", key));
    ACTUON_TRY(check_not_null("value", value));
    *key = signature.metadata[index].key;
    *value = signature.metadata[index].value;
    return ok();
  });
}

actuon_status actuon_model_served_by(const actuon_model* model, size_t step, const char** candidate,
                                     actuon_error* error) {
  return with_model(model, error, [&](const Model& opened, const Signature&) -> Status {
    ACTUON_TRY(check_index("step", step, opened.bundle().program.step_count()));
    ACTUON_TRY(check_not_null("candidate", candidate));
    *candidate = opened.loaded().served_by(step);
    return ok();
  });
}

actuon_status actuon_model_find_input(const actuon_model* model, const char* name, size_t* index,
                                      actuon_error* error) {
  return with_model(model, error, [&](const Model&, const Signature& signature) -> Status {
    ACTUON_TRY(check_not_null("index", index));
    ACTUON_ASSIGN(*index, find_input(signature, name));
    return ok();
  });
}

actuon_status actuon_model_element_name(const actuon_model* model, size_t input, size_t element,
                                        const char** name, actuon_error* error) {
  return with_model(model, error, [&](const Model&, const Signature& signature) -> Status {
    ACTUON_ASSIGN(const Input* vector, vector_input(signature, input));
    ACTUON_TRY(check_index("element", element, element_count(vector->shape)));
    ACTUON_TRY(check_not_null("name", name));
    *name = vector->names.empty() ? "" : vector->names[element];
    return ok();
  });
}

actuon_status actuon_model_map_joints(const actuon_model* model, const char* const* names,
                                      size_t count, size_t* places, actuon_error* error) {
  return with_model(model, error, [&](const Model&, const Signature& signature) {
    return map_names(names, count, signature.joints, places).within("joints");
  });
}

actuon_status actuon_model_map_elements(const actuon_model* model, size_t input,
                                        const char* const* names, size_t count, size_t* places,
                                        actuon_error* error) {
  return with_model(model, error, [&](const Model&, const Signature& signature) -> Status {
    ACTUON_ASSIGN(const Input* vector, vector_input(signature, input));
    return map_names(names, count, vector->names, places).within("%s", vector->name);
  });
}
