#include "tests/tools/compiler/scaling/policy_shapes.h"

#include <vector>

#include "tests/tools/compiler/decoder.h"

namespace actuon::compiler {
namespace {

constexpr std::int64_t kTokens = 4;
constexpr std::int64_t kWidth = 8;
constexpr std::int64_t kHeadDepth = 4;

class Networks : public Decoder {
 public:
  /// Each layer has weights of its own. The mask hides the last token, as a task's padding.
  Traced deep_transformer(int layers) {
    const Positions positions = new_positions(constant({kTokens}, {1, 1, 1, 0}));
    Value stream = input({kTokens, kWidth});
    for (int layer = 0; layer < layers; ++layer) {
      stream = transform(stream, new_layer(), positions, weight({kWidth}), {});
    }
    Traced traced = trace(slice(stream, 0, 0, kTokens - 1), DType::BF16);
    traced.graph.set_weight_format(WeightFormat::Int8);
    return traced;
  }

  /// As pi05: each iteration runs the same layers over one prefix, modulated by its time.
  Traced denoising_transformer(int iterations) {
    const Positions positions = new_positions(input({2 * kTokens}));
    const Value context = input({kTokens, kWidth});
    const Layer layers[] = {new_layer(), new_layer()};
    const Value prefixes[] = {project(context, kWidth), project(context, kWidth)};
    const Value times = weight({iterations, kWidth});
    const Value modulation = matrix();
    const Value head = matrix();
    Value sample = input({kTokens, kWidth});
    for (int iteration = 0; iteration < iterations; ++iteration) {
      Value stream = sample;
      for (int layer = 0; layer < 2; ++layer) {
        const Value scale = linear(slice(times, 0, iteration, iteration + 1), modulation);
        stream = transform(stream, layers[layer], positions, scale, prefixes[layer]);
      }
      sample = add(sample, multiply(linear(stream, head), scalar(-0.125F)));
    }
    return trace(sample, DType::BF16);
  }

  /// As Diffusion Policy: convolutions, with FiLM from the time and the observation side by side.
  Traced denoising_convolutions(int iterations) {
    const Value observation = input({1, kWidth});
    const Value times = weight({iterations, kWidth});
    const Value filters[] = {weight({kWidth, kWidth, 1, 3}), weight({kWidth, kWidth, 1, 3})};
    const Value films[] = {weight({kWidth, 2 * kWidth}), weight({kWidth, 2 * kWidth})};
    const Value scale = weight({kWidth});
    const Value noise = input({iterations, kWidth, 1, kTokens});
    Value sample = input({1, kWidth, 1, kTokens});
    for (int iteration = 0; iteration < iterations; ++iteration) {
      const Value time = slice(times, 0, iteration, iteration + 1);
      Value hidden = sample;
      for (int block = 0; block < 2; ++block) {
        const Value condition = unary(Opcode::Mish, concatenate({time, observation}, 1));
        const Value film = reshape(linear(condition, films[block]), {1, kWidth, 1, 1});
        hidden = must(
            next("convolution").convolution(hidden, filters[block], {}, {{1, 1}, {0, 1}, {1, 1}}));
        hidden = must(next("group_norm").group_norm(hidden, 2, scale, {}, 0.25F));
        hidden = multiply(unary(Opcode::Mish, hidden), film);
      }
      const Value mean = add(sample, multiply(hidden, weight({})));
      sample = add(mean, slice(noise, 0, iteration, iteration + 1));
    }
    return trace(reshape(sample, {kWidth, kTokens}));
  }

  /// Each convolution has a frozen batch norm, and each block a shortcut.
  Traced deep_resnet(int blocks) {
    Value features = input({1, 2, 2, 2});
    for (int block = 0; block < blocks; ++block) {
      const Value hidden =
          unary(Opcode::Relu, normalised(convolve(features, weight({2, 2, 3, 3}))));
      const Value update = normalised(convolve(hidden, weight({2, 2, 3, 3})));
      features = unary(Opcode::Relu, add(features, update));
    }
    return trace(reshape(features, {2, 4}));
  }

  /// Two recurrent layers over a history. The second reads the stack of the first one's states.
  Traced recurrence(int ticks) {
    Value history = input({ticks, kWidth});
    for (int layer = 0; layer < 2; ++layer) {
      const Value weights = matrix();
      const Value scale = weight({kWidth});
      std::vector<Value> states{input({1, kWidth})};
      for (int tick = 0; tick < ticks; ++tick) {
        const Value recalled = multiply(linear(states.back(), weights), scale);
        states.push_back(softmax(add(slice(history, 0, tick, tick + 1), recalled)));
      }
      history = concatenate(states, 0);
    }
    return trace(history);
  }

  /// Networks with weights of their own, which all read one input.
  Traced ensemble(int members) {
    const Value state = input({2, kWidth});
    std::vector<Value> values;
    values.reserve(members);
    for (int member = 0; member < members; ++member) {
      const Value hidden = unary(Opcode::Mish, project(state, 4));
      const Value normed = must(next("norm").norm(NormKind::Layer, hidden, 1, weight({4}), {}, 1));
      values.push_back(softmax(project(normed, 4)));
    }
    return trace(concatenate(values, 1));
  }

  /// Two deep networks side by side, as twin critics.
  Traced twin_towers(int layers) {
    std::vector<Value> towers(2, input({2, 4}));
    for (Value& tower : towers) {
      for (int layer = 0; layer < layers; ++layer) {
        tower = unary(Opcode::Tanh, project(tower, 4));
      }
    }
    return trace(concatenate(towers, 1));
  }

  /// One transformer layer over each of many frames.
  Traced shared_transformer(int frames) {
    const Positions positions = new_positions(input({kTokens}));
    const Layer layer = new_layer();
    const Value scale = weight({kWidth});
    const Value tokens = unary(Opcode::Tanh, input({frames * kTokens, kWidth}));
    std::vector<Value> results;
    results.reserve(frames);
    for (int frame = 0; frame < frames; ++frame) {
      const Value own = slice(tokens, 0, frame * kTokens, (frame + 1) * kTokens);
      results.push_back(transform(own, layer, positions, scale, {}));
    }
    return trace(concatenate(results, 0));
  }

  /// One network over many views of a scene, as over cameras or a planner's samples.
  Traced shared_backbone(int views) {
    const Value frames = input({views, 2, 2, 2});
    const Value filters[] = {weight({2, 2, 3, 3}), weight({2, 2, 3, 3})};
    std::vector<Value> features;
    features.reserve(views);
    for (int view = 0; view < views; ++view) {
      const Value frame = unary(Opcode::Tanh, slice(frames, 0, view, view + 1));
      const Value hidden = unary(Opcode::Relu, convolve(frame, filters[0]));
      features.push_back(softmax(reshape(convolve(hidden, filters[1]), {1, 8})));
    }
    return trace(concatenate(features, 0));
  }

  /// Branches of one input that stay apart, as each has a gate and constants of its own.
  Traced experts(int count) {
    const Value tokens = input({kTokens, kWidth});
    const Value routing = softmax(project(tokens, count));
    Value sum = tokens;
    for (int expert = 0; expert < count; ++expert) {
      const Value scaled = unary(Opcode::Tanh, multiply(tokens, weight({kWidth})));
      const Value gate = matrix();
      const Value hidden = gated(scaled, gate, matrix());
      sum = add(sum, multiply(project(hidden, kWidth), slice(routing, 1, expert, expert + 1)));
    }
    return trace(sum);
  }

 private:
  struct Positions {
    Value visible;
    Value cosines;
    Value sines;
  };

  struct Layer {
    Value query, key, value, output, gate, up, down;
  };

  Value matrix() { return weight({kWidth, kWidth}); }

  Layer new_layer() {
    return {matrix(), matrix(), matrix(), matrix(), matrix(), matrix(), matrix()};
  }

  Positions new_positions(const Value& visible) {
    return {visible, weight({kTokens, kHeadDepth}), weight({kTokens, kHeadDepth})};
  }

  Value normalised(const Value& features) {
    const Value scaled = multiply(features, weight({2, 1, 1}));
    return add(scaled, weight({2, 1, 1}));
  }

  /// A `prefix` comes before the layer's own values, and its negation before its keys.
  Value transform(Value stream, const Layer& layer, const Positions& positions, const Value& scale,
                  const Value& prefix) {
    const Value normed = multiply(rms_norm(stream), scale);
    const auto heads_of = [&](const Value& rows) { return split_heads(rows, kHeadDepth); };
    const auto rotated = [&](const Value& weights) {
      return rotate_half(heads_of(linear(normed, weights)), positions.cosines, positions.sines);
    };
    const Value query = rotated(layer.query);
    Value key = rotated(layer.key);
    Value value = heads_of(linear(normed, layer.value));
    if (prefix.present()) {
      key = concatenate({heads_of(unary(Opcode::Negate, prefix)), key}, 2);
      value = concatenate({heads_of(prefix), value}, 2);
    }
    const Value mixed = permute(attend(query, key, value, positions.visible), {0, 2, 1, 3});
    stream = add(stream, linear(reshape(mixed, stream.shape), layer.output));
    return add(stream, linear(gated(rms_norm(stream), layer.gate, layer.up), layer.down));
  }
};

template <Traced (Networks::*kBuild)(int), int kStepsOfPart>
Traced trace_of(int steps) {
  return (Networks().*kBuild)(steps / kStepsOfPart);
}

constexpr PolicyShape kShapes[] = {
    {"deep transformer", trace_of<&Networks::deep_transformer, 10>},
    {"denoising transformer", trace_of<&Networks::denoising_transformer, 19>},
    {"denoising convolutions", trace_of<&Networks::denoising_convolutions, 5>},
    {"deep ResNet", trace_of<&Networks::deep_resnet, 2>},
    {"recurrence", trace_of<&Networks::recurrence, 4>},
    {"ensemble", trace_of<&Networks::ensemble, 4>},
    {"twin towers", trace_of<&Networks::twin_towers, 2>},
    {"shared transformer", trace_of<&Networks::shared_transformer, 8>},
    {"shared backbone", trace_of<&Networks::shared_backbone, 4>},
    {"experts", trace_of<&Networks::experts, 3>},
};

}  // namespace

std::span<const PolicyShape> policy_shapes() {
  return kShapes;
}

}  // namespace actuon::compiler
