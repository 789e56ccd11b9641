#include "tools/cli/safetensors.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cinttypes>
#include <functional>
#include <set>

namespace actuon::cli {
namespace {

using Value = nlohmann::json;

constexpr std::uint64_t kLengthBytes = sizeof(std::uint64_t);
constexpr std::uint64_t kMaxHeaderBytes = 100'000'000;  // The format's own limit.
constexpr std::size_t kMaxHeaderValues = 1 << 20;       // A tensor takes about ten.

struct ElementType {
  const char* stored;
  const char* spelled;
  std::uint64_t bytes;
};

constexpr ElementType kElementTypes[] = {
    {"BOOL", "bool", 1},   {"U8", "uint8", 1},    {"I8", "int8", 1},       {"U16", "uint16", 2},
    {"I16", "int16", 2},   {"U32", "uint32", 4},  {"I32", "int32", 4},     {"U64", "uint64", 8},
    {"I64", "int64", 8},   {"F16", "float16", 2}, {"BF16", "bfloat16", 2}, {"F32", "float32", 4},
    {"F64", "float64", 8},
};

Result<std::string> read_header(const InputFile& file) {
  if (file.size() < kLengthBytes) {
    return invalid_argument("not a safetensors file: it has only %" PRIu64 " bytes", file.size());
  }
  std::uint64_t length = 0;
  ACTUON_TRY(file.read(0, std::as_writable_bytes(std::span(&length, 1))));
  if (length > std::min(file.size() - kLengthBytes, kMaxHeaderBytes)) {
    return invalid_argument("truncated, or not a safetensors file: it has %" PRIu64
                            " bytes, and claims a header of %" PRIu64,
                            file.size(), length);
  }
  std::string text(length, '\0');
  ACTUON_TRY(file.read(kLengthBytes, std::as_writable_bytes(std::span(text))));
  return text;
}

/// Goes over a header before memory is spent on it. It refuses too many values, and a key that an
/// object repeats: which one counts would be a guess.
class HeaderCheck final : public Value::json_sax_t {
 public:
  const Status& refusal() const { return refusal_; }

  bool null() override { return count(); }
  bool boolean(bool /*value*/) override { return count(); }
  bool number_integer(std::int64_t /*value*/) override { return count(); }
  bool number_unsigned(std::uint64_t /*value*/) override { return count(); }
  bool number_float(double /*value*/, const std::string& /*text*/) override { return count(); }
  bool string(std::string& /*value*/) override { return count(); }
  bool binary(Value::binary_t& /*value*/) override { return count(); }
  bool start_array(std::size_t /*size*/) override { return count(); }
  bool end_array() override { return true; }

  bool start_object(std::size_t /*size*/) override {
    open_objects_.emplace_back();
    return count();
  }
  bool end_object() override {
    open_objects_.pop_back();
    return true;
  }
  bool key(std::string& name) override {
    if (!open_objects_.back().insert(name).second) {
      refusal_ = invalid_argument("the header names \"%s\" twice", name.c_str());
    }
    return refusal_.ok();
  }

  bool parse_error(std::size_t /*place*/, const std::string& /*token*/,
                   const Value::exception& /*error*/) override {
    return false;
  }

 private:
  bool count() {
    if (++values_ > kMaxHeaderValues) {
      refusal_ =
          invalid_argument("expected a header of at most %zu values, got more", kMaxHeaderValues);
    }
    return refusal_.ok();
  }

  std::vector<std::set<std::string>> open_objects_;
  std::size_t values_ = 0;
  Status refusal_;
};

Result<Value> parse_header(const std::string& text) {
  // A callback of `parse` could do this too, but that parser takes quadratic time.
  HeaderCheck check;
  const bool well_formed = Value::sax_parse(text, &check);
  ACTUON_TRY(check.refusal());
  Value header = well_formed ? Value::parse(text, nullptr, /*allow_exceptions=*/false) : Value();
  if (!header.is_object()) {
    return invalid_argument("not a safetensors file: its header is not a JSON object");
  }
  return {std::move(header)};
}

Result<std::vector<std::uint64_t>> whole_numbers(const Value& entry, const char* key) {
  const auto list = entry.find(key);
  if (list == entry.end() || !list->is_array() ||
      !std::all_of(list->begin(), list->end(), std::mem_fn(&Value::is_number_unsigned))) {
    return invalid_argument("expected \"%s\" to be a list of whole numbers", key);
  }
  return list->get<std::vector<std::uint64_t>>();
}

Status check_bytes(const StoredTensor& tensor, std::uint64_t element_bytes) {
  std::uint64_t bytes = element_bytes;
  for (const std::uint64_t size : tensor.shape) {
    if (__builtin_mul_overflow(bytes, size, &bytes)) {
      return invalid_argument("its size in bytes overflows 64 bits");
    }
  }
  if (bytes != tensor.bytes) {
    return invalid_argument("expected %" PRIu64 " bytes for its type and shape, got %" PRIu64,
                            bytes, tensor.bytes);
  }
  return ok();
}

/// Leaves `tensor.offset` counting from the end of the header.
Status parse_entry(const Value& entry, StoredTensor& tensor) {
  const auto dtype = entry.find("dtype");
  if (dtype == entry.end() || !dtype->is_string()) {
    return invalid_argument("expected \"dtype\" to be a string");
  }
  ACTUON_ASSIGN(tensor.shape, whole_numbers(entry, "shape"));
  ACTUON_ASSIGN(const auto range, whole_numbers(entry, "data_offsets"));
  if (range.size() != 2 || range[0] > range[1]) {
    return invalid_argument("expected \"data_offsets\" to be a start and an end, in that order");
  }
  tensor.offset = range[0];
  tensor.bytes = range[1] - range[0];

  const auto& stored = dtype->get_ref<const std::string&>();
  for (const ElementType& type : kElementTypes) {
    if (stored == type.stored) {
      tensor.dtype = type.spelled;
      return check_bytes(tensor, type.bytes);
    }
  }
  // The format gains types, and a tensor that is never read may have one. The quotes keep it from
  // passing for a type whose size was checked.
  tensor.dtype = '"' + stored + '"';
  return ok();
}

/// Checks that the tensors tile the data, and makes their offsets count from the file's start.
Status place(std::vector<StoredTensor>& tensors, std::uint64_t data_start,
             std::uint64_t data_bytes) {
  std::sort(tensors.begin(), tensors.end(), [](const auto& left, const auto& right) {
    return std::pair(left.offset, left.bytes) < std::pair(right.offset, right.bytes);
  });
  std::uint64_t end = 0;
  for (StoredTensor& tensor : tensors) {
    if (tensor.offset != end) {
      return invalid_argument("%s: expected its data to start at byte %" PRIu64 ", got %" PRIu64,
                              tensor.name.c_str(), end, tensor.offset);
    }
    end += tensor.bytes;
    tensor.offset += data_start;
  }
  if (end != data_bytes) {
    return invalid_argument("%sexpected %" PRIu64 " bytes of tensors, got %" PRIu64,
                            end > data_bytes ? "truncated: " : "", end, data_bytes);
  }
  return ok();
}

}  // namespace

Result<SafetensorsReader> SafetensorsReader::open(const std::string& path) {
  SafetensorsReader reader;
  ACTUON_TRY(reader.file_->open(path.c_str()));
  ACTUON_ASSIGN(const std::string text, read_header(*reader.file_));
  ACTUON_ASSIGN(const Value header, parse_header(text));
  for (const auto& [name, entry] : header.get_ref<const Value::object_t&>()) {
    if (name != "__metadata__") {
      StoredTensor& tensor = reader.tensors_.emplace_back(StoredTensor{.name = name});
      ACTUON_TRY(parse_entry(entry, tensor).within("%s", name.c_str()));
    }
  }
  const std::uint64_t data_start = kLengthBytes + text.size();
  ACTUON_TRY(place(reader.tensors_, data_start, reader.file_->size() - data_start));
  return reader;
}

const StoredTensor* SafetensorsReader::find(const std::string& name) const {
  const auto found = std::find_if(tensors_.begin(), tensors_.end(),
                                  [&](const StoredTensor& tensor) { return tensor.name == name; });
  return found == tensors_.end() ? nullptr : &*found;
}

Status SafetensorsReader::read_row(const StoredTensor& tensor, std::uint64_t index,
                                   std::span<std::byte> row) const {
  return file_->read(tensor.offset + index * row.size(), row);
}

std::string encode_safetensors(const std::string& name, std::span<const float> values,
                               std::size_t columns) {
  Value header;
  header[name] = {{"dtype", "F32"},
                  {"shape", {values.size() / columns, columns}},
                  {"data_offsets", {0, values.size_bytes()}}};
  std::string text = header.dump();
  // Spaces align the data, for readers that map the file.
  text.append(-text.size() % kLengthBytes, ' ');

  const std::uint64_t length = text.size();
  std::string file(reinterpret_cast<const char*>(&length), kLengthBytes);
  file += text;
  file.append(reinterpret_cast<const char*>(values.data()), values.size_bytes());
  return file;
}

}  // namespace actuon::cli
