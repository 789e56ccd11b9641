// The half of actuon._compiler that builds a graph.
#include "tools/python/bindings/compiler_binding.h"

namespace actuon::compiler::binding {
namespace {

using namespace nb::literals;

using Array = nb::ndarray<nb::ro, nb::device::cpu>;

constexpr Names kFloatTypes{"fp32", "fp16", "bf16"};
constexpr Names kWeightFormats{"float", "int8"};
constexpr Names kInputKinds{"vector", "image"};
constexpr Names kPixelFormats{"none", "rgb8", "bgr8", "gray8", "yuyv", "nv12"};
constexpr Names kBinaryOpcodes{"add", "subtract", "multiply", "divide", "maximum", "minimum"};
constexpr Names kUnaryOpcodes{"negate",  "abs",   "exp",  "log",       "sqrt", "tanh",
                              "sigmoid", "relu",  "gelu", "gelu_tanh", "silu", "mish",
                              "elu",     "floor", "sin",  "cos"};
constexpr Names kComparisons{"less", "equal"};
constexpr Names kReduceKinds{"sum", "mean", "variance", "max", "min", "argmax", "argmin"};
constexpr Names kNormKinds{"layer", "rms"};
constexpr Names kFates{"step", "folded", "dead"};
constexpr Names kDistributions{"uniform", "normal", "exponential", "integer"};

Dims dims_of(std::span<const std::int64_t> sizes) {
  if (sizes.size() > kMaxRank) {
    check(invalid_argument("expected at most %d axes, got %zu", kMaxRank, sizes.size()));
  }
  Dims dims;
  for (const std::int64_t size : sizes) {
    dims.push_back(size);
  }
  return dims;
}

WindowArguments window_of(const Sizes& stride, const Sizes& padding, const Sizes& dilation) {
  return {dims_of(stride), dims_of(padding), dims_of(dilation)};
}

DType type_of(const Array& array) {
  if (array.dtype() == nb::dtype<std::uint8_t>()) {
    return DType::U8;
  }
  if (array.dtype() == nb::dtype<std::int32_t>()) {
    return DType::I32;
  }
  if (array.dtype() != nb::dtype<float>()) {
    check(
        invalid_argument("constant: expected float32, int32 or uint8, got another type of %d bits",
                         array.dtype().bits));
  }
  return DType::F32;
}

View layout_of(const Array& array) {
  return {0, type_of(array), 0, dims_of({array.shape_ptr(), array.ndim()}),
          dims_of({array.stride_ptr(), array.ndim()})};
}

using DenseArray = nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>;
using Scales = nb::ndarray<const float, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

Borrowed::Encoding encoding_of(const DenseArray& array) {
  constexpr nb::dlpack::dtype kFloat16{static_cast<std::uint8_t>(nb::dlpack::dtype_code::Float), 16,
                                       1};
  const std::pair<nb::dlpack::dtype, Borrowed::Encoding> encodings[] = {
      {nb::dtype<float>(), Borrowed::Encoding::F32},
      {kFloat16, Borrowed::Encoding::F16},
      {nb::dtype<std::uint16_t>(), Borrowed::Encoding::BF16},
      {nb::dtype<std::int8_t>(), Borrowed::Encoding::ScaledInt8}};
  for (const auto& [type, encoding] : encodings) {
    if (array.dtype() == type) {
      return encoding;
    }
  }
  throw Error("weight: expected float32, float16, uint16 or int8, got another type");
}

Borrowed borrow(const DenseArray& array, const std::optional<Scales>& scales) {
  return {encoding_of(array), array.data(), static_cast<std::int64_t>(array.size()),
          scales ? std::span(scales->data(), scales->size()) : std::span<const float>(),
          std::make_shared<const std::pair<DenseArray, std::optional<Scales>>>(array, scales)};
}

struct Tensor {
  Value value;
  std::uint64_t builder = 0;
};
using OptionalTensor = std::optional<Tensor>;
using Operand = std::variant<Tensor, float>;

/// A builder that refuses another's values, and any call once it has compiled.
class Session {
 public:
  Builder* operator->() {
    if (!builder_) {
      throw Error("this builder has compiled its graph; make a new one");
    }
    return &*builder_;
  }

  Value take(const OptionalTensor& tensor) const {
    if (tensor && tensor->builder != number_) {
      throw Error("expected a value of this builder, got one of another");
    }
    return tensor ? tensor->value : Value{};
  }

  Value take_operand(const Operand& operand) {
    const float* scalar = std::get_if<float>(&operand);
    return take(scalar != nullptr ? give((*this)->scalar(*scalar)) : std::get<Tensor>(operand));
  }

  Tensor give(const Result<Value>& result) const {
    check(result.status());
    return {result.value(), number_};
  }

  Compiled compile_chunk(const Tensor& chunk, const std::string& dtype,
                         const std::string& weights) {
    const Value result = take(chunk);
    const auto product_type = parse<DType>("dtype", dtype, kFloatTypes);
    const auto format = parse<WeightFormat>("weights", weights, kWeightFormats);
    Traced traced = std::move(*operator->()).finish(result, product_type);
    traced.graph.set_weight_format(format);
    builder_.reset();
    const nb::gil_scoped_release release;
    Result<Compiled> compiled = compile(std::move(traced));
    check(compiled.status());
    return std::move(compiled.value());
  }

 private:
  static inline std::uint64_t count_ = 0;

  std::optional<Builder> builder_{std::in_place};
  std::uint64_t number_ = ++count_;
};

std::vector<Value> take_all(Session& session, const std::vector<Tensor>& tensors) {
  std::vector<Value> values;
  values.reserve(tensors.size());
  for (const Tensor& tensor : tensors) {
    values.push_back(session.take(tensor));
  }
  return values;
}

std::vector<Tensor> give_all(Session& session, const Result<std::vector<Value>>& values) {
  check(values.status());
  std::vector<Tensor> tensors;
  tensors.reserve(values.value().size());
  for (const Value& value : values.value()) {
    tensors.push_back(session.give(value));
  }
  return tensors;
}

void bind_tensors(nb::class_<Session>& builder) {
  builder.def(
      "input",
      [](Session& self, const std::string& name, const std::string& kind, const Sizes& shape,
         const std::string& format, std::uint32_t history, const std::vector<std::string>& names) {
        return self.give(self->input({name, parse<InputKind>("kind", kind, kInputKinds),
                                      parse<PixelFormat>("format", format, kPixelFormats),
                                      dims_of(shape), history, names}));
      },
      "name"_a, "kind"_a, "shape"_a, "format"_a = "none", "history"_a = 1, "names"_a = nb::tuple());
  builder.def(
      "constant",
      [](Session& self, const Array& array) {
        return self.give(
            self->constant(static_cast<const std::byte*>(array.data()), layout_of(array)));
      },
      "array"_a);
  builder.def(
      "weight",
      [](Session& self, const DenseArray& array, const std::optional<Scales>& scales) {
        const Dims shape = dims_of({array.shape_ptr(), array.ndim()});
        return self.give(self->weight(shape, borrow(array, scales)));
      },
      "array"_a.noconvert(), "scales"_a.noconvert() = nb::none());
  builder.def(
      "reshape",
      [](Session& self, const Tensor& value, const Sizes& shape) {
        return self.give(self->reshape(self.take(value), dims_of(shape)));
      },
      "value"_a, "shape"_a);
  builder.def(
      "permute",
      [](Session& self, const Tensor& value, const Sizes& axes) {
        return self.give(self->permute(self.take(value), dims_of(axes)));
      },
      "value"_a, "axes"_a);
  builder.def(
      "slice",
      [](Session& self, const Tensor& value, std::int64_t axis, std::int64_t start,
         std::int64_t stop, std::int64_t step) {
        return self.give(self->slice(self.take(value), axis, start, stop, step));
      },
      "value"_a, "axis"_a, "start"_a, "stop"_a, "step"_a = 1);
  builder.def(
      "expand",
      [](Session& self, const Tensor& value, const Sizes& shape) {
        return self.give(self->expand(self.take(value), dims_of(shape)));
      },
      "value"_a, "shape"_a);
  builder.def(
      "concatenate",
      [](Session& self, const std::vector<Tensor>& values, std::int64_t axis) {
        return self.give(self->concatenate(take_all(self, values), axis));
      },
      "values"_a, "axis"_a);
}

void bind_control(nb::class_<Session>& builder) {
  builder.def(
      "hints", [](Session& self, std::int64_t count) { return self.give(self->hints(count)); },
      "count"_a);
  builder.def(
      "begin_loop",
      [](Session& self, const std::vector<Tensor>& initial) {
        return give_all(self, self->begin_loop(take_all(self, initial)));
      },
      "initial"_a);
  builder.def(
      "end_loop",
      [](Session& self, const std::vector<Tensor>& following, const Tensor& done,
         std::uint32_t most_runs) {
        return give_all(self,
                        self->end_loop(take_all(self, following), self.take(done), most_runs));
      },
      "following"_a, "done"_a, "most_runs"_a);
  builder.def(
      "fail_if",
      [](Session& self, const Tensor& failed, const std::string& reason) {
        check(self->fail_if(self.take(failed), reason));
      },
      "failed"_a, "reason"_a);
}

void bind_pointwise(nb::class_<Session>& builder) {
  builder.def(
      "to_float",
      [](Session& self, const Tensor& value) {
        return self.give(self->to_float(self.take(value)));
      },
      "value"_a);
  builder.def(
      "to_integer",
      [](Session& self, const Tensor& value) {
        return self.give(self->to_integer(self.take(value)));
      },
      "value"_a);
  builder.def(
      "unary",
      [](Session& self, const std::string& name, const Tensor& value) {
        const Opcode opcode = parse("unary", name, kUnaryOpcodes, Opcode::Negate);
        return self.give(self->unary(opcode, self.take(value)));
      },
      "opcode"_a, "value"_a);
  builder.def(
      "binary",
      [](Session& self, const std::string& name, const Operand& left, const Operand& right) {
        const Opcode opcode = parse("binary", name, kBinaryOpcodes, Opcode::Add);
        const Value first = self.take_operand(left);
        return self.give(self->binary(opcode, first, self.take_operand(right)));
      },
      "opcode"_a, "left"_a, "right"_a);
  builder.def(
      "compare",
      [](Session& self, const std::string& name, const Operand& left, const Operand& right) {
        const Opcode opcode = parse("compare", name, kComparisons, Opcode::Less);
        const Value first = self.take_operand(left);
        return self.give(self->binary(opcode, first, self.take_operand(right)));
      },
      "opcode"_a, "left"_a, "right"_a);
  builder.def(
      "select",
      [](Session& self, const Tensor& condition, const Operand& left, const Operand& right) {
        const Value first = self.take_operand(left);
        return self.give(self->select(self.take(condition), first, self.take_operand(right)));
      },
      "condition"_a, "left"_a, "right"_a);
}

void bind_layers(nb::class_<Session>& builder) {
  builder.def(
      "matmul",
      [](Session& self, const Tensor& left, const Tensor& right) {
        return self.give(self->matmul(self.take(left), self.take(right)));
      },
      "left"_a, "right"_a);
  builder.def(
      "linear",
      [](Session& self, const Tensor& value, const Tensor& weight, const OptionalTensor& bias) {
        return self.give(self->linear(self.take(value), self.take(weight), self.take(bias)));
      },
      "value"_a, "weight"_a, "bias"_a = nb::none());
  builder.def(
      "convolution",
      [](Session& self, const Tensor& value, const Tensor& weight, const OptionalTensor& bias,
         const Sizes& stride, const Sizes& padding, const Sizes& dilation, std::int32_t groups) {
        return self.give(self->convolution(self.take(value), self.take(weight), self.take(bias),
                                           window_of(stride, padding, dilation), groups));
      },
      "value"_a, "weight"_a, "bias"_a.none(), "stride"_a, "padding"_a, "dilation"_a,
      "groups"_a = 1);
  builder.def(
      "max_pool",
      [](Session& self, const Tensor& value, const Sizes& size, const Sizes& stride,
         const Sizes& padding, const Sizes& dilation, bool ceil_mode) {
        return self.give(self->max_pool(self.take(value), dims_of(size),
                                        window_of(stride, padding, dilation), ceil_mode));
      },
      "value"_a, "size"_a, "stride"_a, "padding"_a, "dilation"_a, "ceil_mode"_a = false);
  builder.def(
      "norm",
      [](Session& self, const std::string& kind, const Tensor& value, int axes,
         const OptionalTensor& scale, const OptionalTensor& shift, float epsilon) {
        return self.give(self->norm(parse<NormKind>("norm", kind, kNormKinds), self.take(value),
                                    axes, self.take(scale), self.take(shift), epsilon));
      },
      "kind"_a, "value"_a, "axes"_a, "scale"_a.none(), "shift"_a.none(), "epsilon"_a);
  builder.def(
      "group_norm",
      [](Session& self, const Tensor& value, std::int32_t groups, const OptionalTensor& scale,
         const OptionalTensor& shift, float epsilon) {
        return self.give(self->group_norm(self.take(value), groups, self.take(scale),
                                          self.take(shift), epsilon));
      },
      "value"_a, "groups"_a, "scale"_a.none(), "shift"_a.none(), "epsilon"_a);
  builder.def(
      "softmax",
      [](Session& self, const Tensor& value, std::int64_t axis) {
        return self.give(self->softmax(self.take(value), axis));
      },
      "value"_a, "axis"_a);
  builder.def(
      "attention",
      [](Session& self, const Tensor& query, const Tensor& key, const Tensor& value,
         const OptionalTensor& mask, float scale) {
        return self.give(self->attention(self.take(query), self.take(key), self.take(value),
                                         self.take(mask), scale));
      },
      "query"_a, "key"_a, "value"_a, "mask"_a.none(), "scale"_a);
}

void bind_sampling(nb::class_<Session>& builder) {
  builder.def(
      "reduce",
      [](Session& self, const std::string& kind, const Tensor& value, std::int64_t axis) {
        return self.give(
            self->reduce(parse<ReduceKind>("reduce", kind, kReduceKinds), self.take(value), axis));
      },
      "kind"_a, "value"_a, "axis"_a);
  builder.def(
      "top_k",
      [](Session& self, const Tensor& value, std::int64_t axis, std::int32_t count) {
        return self.give(self->top_k(self.take(value), axis, count));
      },
      "value"_a, "axis"_a, "count"_a);
  builder.def(
      "gather",
      [](Session& self, const Tensor& data, std::int64_t axis, const Tensor& indices) {
        return self.give(self->gather(self.take(data), axis, self.take(indices)));
      },
      "data"_a, "axis"_a, "indices"_a);
  builder.def(
      "scatter",
      [](Session& self, const Tensor& data, std::int64_t axis, const Tensor& indices,
         const Tensor& updates) {
        return self.give(
            self->scatter(self.take(data), axis, self.take(indices), self.take(updates)));
      },
      "data"_a, "axis"_a, "indices"_a, "updates"_a);
  using Tables = std::pair<Tensor, Tensor>;
  builder.def(
      "resize",
      [](Session& self, const Tensor& value, const Tables& rows, const Tables& columns) {
        return self.give(self->resize(self.take(value),
                                      {self.take(rows.first), self.take(rows.second)},
                                      {self.take(columns.first), self.take(columns.second)}));
      },
      "value"_a, "rows"_a, "columns"_a);
}

void bind_episode(nb::class_<Session>& builder) {
  using DrawFields = std::tuple<std::string, Sizes, std::int32_t>;
  builder.def(
      "draws",
      [](Session& self, const std::vector<DrawFields>& fields) {
        std::vector<Draw> draws;
        draws.reserve(fields.size());
        for (const auto& [name, shape, bound] : fields) {
          draws.push_back(
              {parse<Distribution>("distribution", name, kDistributions), dims_of(shape), bound});
        }
        const Result<std::vector<Value>> values = self->draws(draws);
        check(values.status());
        std::vector<Tensor> tensors;
        for (const Value& value : values.value()) {
          tensors.push_back(self.give(value));
        }
        return tensors;
      },
      "draws"_a);
  builder.def(
      "carried",
      [](Session& self, const std::string& name, const Sizes& shape, bool resident) {
        return self.give(self->carried(name, dims_of(shape), resident));
      },
      "name"_a, "shape"_a, "resident"_a = false);
  builder.def(
      "carry",
      [](Session& self, const std::string& name, const Tensor& value) {
        check(self->carry(name, self.take(value)));
      },
      "name"_a, "value"_a);
  builder.def(
      "prompt",
      [](Session& self, std::int64_t length, bool every_chunk) {
        const Result<PromptValues> prompt = self->prompt(length, every_chunk);
        check(prompt.status());
        return std::tuple(self.give(prompt.value().tokens), self.give(prompt.value().mask));
      },
      "length"_a, nb::kw_only(), "every_chunk"_a = false);
  builder.def(
      "guidance",
      [](Session& self, std::int64_t chunk_length, std::int64_t joints) {
        const Result<GuidanceValues> guidance = self->guidance(chunk_length, joints);
        check(guidance.status());
        const auto& [previous, weights, max_weight] = guidance.value();
        return std::tuple(self.give(previous), self.give(weights), self.give(max_weight));
      },
      "chunk_length"_a, "joints"_a);
}

}  // namespace

void bind_builder(nb::module_& module) {
  nb::class_<Tensor>(module, "Value")
      .def_prop_ro("shape", [](const Tensor& self) { return tuple_of(self.value.shape); })
      .def_prop_ro("dtype", [](const Tensor& self) { return name_of(self.value.type); });

  nb::class_<Session> builder(module, "Builder");
  builder.def(nb::init<>());
  builder.def(
      "set_source",
      [](Session& self, const std::string& name, const std::string& operation,
         const std::string& path, const std::string& file, std::uint32_t line,
         const std::string& fate, const std::string& removed_by,
         const std::vector<SourceId>& operands, const std::string& result) {
        return self->set_source({name, operation, path, file, line,
                                 parse<Fate>("fate", fate, kFates), removed_by, operands, result});
      },
      "name"_a, "operator"_a, "module"_a = "", "file"_a = "", "line"_a = 0, nb::kw_only(),
      "fate"_a = "step", "removed_by"_a = "", "operands"_a = nb::tuple(), "result"_a = "");
  builder.def(
      "tap",
      [](Session& self, std::uint32_t number, const Tensor& value) {
        self->tap(number, self.take(value));
      },
      "number"_a, "value"_a);
  builder.def(
      "resume_source", [](Session& self, SourceId source) { check(self->resume_source(source)); },
      "source"_a);
  bind_tensors(builder);
  bind_episode(builder);
  bind_control(builder);
  bind_pointwise(builder);
  bind_layers(builder);
  bind_sampling(builder);
  builder.def("compile", &Session::compile_chunk, "chunk"_a, "dtype"_a = "fp32",
              "weights"_a = "float");
}

}  // namespace actuon::compiler::binding
