// What a chunk reads beside the features: draws, carried tensors, the prompt, guidance and hints.
#include <algorithm>
#include <utility>

#include "core/bundle/verify.h"
#include "tools/compiler/builder.h"

namespace actuon::compiler {
namespace {

/// Draws that one step makes. They are alike, and evenly spaced among the supplied values.
struct Series {
  Random random;
  std::int64_t offset = 0;
  std::int64_t spacing = 0;
  std::vector<std::size_t> members;

  bool continues_with(const Draw& draw, std::int64_t start) const {
    return random.distribution == draw.distribution && random.bound == draw.bound &&
           random.count == element_count(draw.shape) &&
           (members.size() == 1 || start == offset + std::ssize(members) * spacing);
  }
};

std::vector<Series> series_of(std::span<const Draw> draws) {
  std::vector<Series> all;
  std::int64_t start = 0;
  for (std::size_t index = 0; index < draws.size(); ++index) {
    const Draw& draw = draws[index];
    const auto count = static_cast<std::int32_t>(element_count(draw.shape));
    const auto series = std::find_if(all.begin(), all.end(), [&](const Series& candidate) {
      return candidate.continues_with(draw, start);
    });
    if (series == all.end()) {
      const Random random{.distribution = draw.distribution, .count = count, .bound = draw.bound};
      all.push_back({random, start, count, {index}});
    } else {
      series->spacing = (start - series->offset) / std::ssize(series->members);
      series->members.push_back(index);
    }
    start += count;
  }
  std::int32_t number = 0;
  for (Series& series : all) {
    series.random.first_draw = number;
    series.random.draws = static_cast<std::int32_t>(series.members.size());
    number += series.random.draws;
  }
  return all;
}

}  // namespace

Value Builder::add_episode_input(DType type, const Dims& shape, BufferId& place) {
  place = static_cast<BufferId>(graph_.inputs().size());
  return graph_.add_input(type, shape);
}

Result<std::vector<Value>> Builder::draws(std::span<const Draw> draws) {
  ACTUON_TRY(check_source("draws"));
  if (draws.empty() || !episode_.draws.empty()) {
    return invalid_argument("draws: expected one call, with at least one draw");
  }
  ACTUON_TRY(verify_draws(draws));
  const auto total = static_cast<std::int64_t>(value_count(draws));
  episode_.draws.assign(draws.begin(), draws.end());
  const Value key = add_episode_input(DType::I32, {Random::kKeyWords}, episode_.key);
  const Value supplied = add_episode_input(DType::F32, {total}, episode_.supplied);

  std::vector<Value> values(draws.size());
  for (const Series& series : series_of(draws)) {
    const Random& random = series.random;
    View rows = dense_view(supplied.buffer, DType::F32, {random.draws, random.count});
    rows.offset = series.offset;
    rows.strides[0] = series.spacing;
    ACTUON_ASSIGN(const Value made, graph_.add_step(random, {key, rows}));
    for (std::size_t row = 0; row < series.members.size(); ++row) {
      const std::size_t index = series.members[row];
      View one = dense_view(made.buffer, made.type, draws[index].shape);
      one.offset = static_cast<std::int64_t>(row) * random.count;
      ACTUON_ASSIGN(values[index], copy(one));
    }
  }
  return values;
}

Result<Value> Builder::carried(std::string name, const Dims& shape, bool resident) {
  ACTUON_TRY(check_source("carried"));
  ACTUON_TRY(check_shape(shape).within("carried tensor %s", name.c_str()));
  if (resident) {
    const Value value = graph_.add_variable(DType::F32, shape);
    return carrying_.emplace_back(Carrying{std::move(name), value, value}).next;
  }
  episode_.carried.push_back({name, static_cast<BufferId>(graph_.inputs().size())});
  const Value value = graph_.add_input(DType::F32, shape);
  return carrying_.emplace_back(Carrying{std::move(name), value, Value{}}).next;
}

Status Builder::carry(const std::string& name, const Value& next) {
  for (Carrying& tensor : carrying_) {
    Value& value = tensor.next;
    if (tensor.name != name) {
      continue;
    }
    if (next.type != value.type || next.shape != value.shape) {
      return invalid_argument("carried tensor %s: expected float32 %s, got %s %s", name.c_str(),
                              text_of(value.shape).c_str(), name_of(next.type),
                              text_of(next.shape).c_str());
    }
    value = next;
    return ok();
  }
  return invalid_argument("carry: there is no carried tensor %s", name.c_str());
}

Result<PromptValues> Builder::prompt(std::int64_t length, bool every_chunk) {
  ACTUON_TRY(check_source("prompt"));
  if (episode_.prompt.present()) {
    return invalid_argument("prompt: expected one call, got a second");
  }
  ACTUON_TRY(check_shape({length}).within("prompt"));
  episode_.prompt_changes_every_chunk = every_chunk;
  return PromptValues{add_episode_input(DType::I32, {length}, episode_.prompt.tokens),
                      add_episode_input(DType::F32, {length}, episode_.prompt.mask)};
}

Result<GuidanceValues> Builder::guidance(std::int64_t chunk_length, std::int64_t joints) {
  ACTUON_TRY(check_source("guidance"));
  GuidanceInputs& places = episode_.guidance;
  if (places.present()) {
    return invalid_argument("guidance: expected one call, got a second");
  }
  ACTUON_TRY(check_shape({chunk_length, joints}).within("guidance"));
  return GuidanceValues{add_episode_input(DType::F32, {chunk_length, joints}, places.previous),
                        add_episode_input(DType::F32, {chunk_length}, places.weights),
                        add_episode_input(DType::F32, {1}, places.max_weight)};
}

Result<Value> Builder::hints(std::int64_t count) {
  ACTUON_TRY(check_source("hints"));
  if (episode_.hints != kNoBuffer) {
    return invalid_argument("hints: expected one call, got a second");
  }
  ACTUON_TRY(check_shape({count}).within("hints"));
  return add_episode_input(DType::F32, {count}, episode_.hints);
}

}  // namespace actuon::compiler
