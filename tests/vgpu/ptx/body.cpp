#include "tests/vgpu/ptx/body.h"

#include "tests/vgpu/instructions/table.h"
#include "tests/vgpu/ptx/decoder.h"

namespace actuon::vgpu {
namespace {

constexpr std::size_t kMaxCallDepth = 16;

class BodyDecoder {
 public:
  BodyDecoder(const Functions& functions, const ModuleVariables& variables, Kernel& kernel)
      : functions_(functions), kernel_(kernel), symbols_(kernel, variables) {}

  void decode(const Function& entry) {
    for (const Declaration& parameter : entry.parameters) {
      const auto address =
          static_cast<std::uint32_t>(symbols_.declare_variable(parameter, Space::Parameter).value);
      const std::uint32_t packed_end = kernel_.parameter_layout.packed_bytes();
      kernel_.parameters.push_back({address, packed_end - parameter.bytes, parameter.bytes});
    }
    Cursor cursor = entry.body;
    decode_scope(cursor);
    kernel_.code.push_back({.execute = exit_lanes, .line = cursor.line()});
    for (const auto& [entry_label, label] : listed_labels_) {
      kernel_.targets[entry_label] = kernel_.targets[label];
    }
    assign_slots(kernel_, symbols_.register_count());
  }

 private:
  void decode_scope(Cursor& cursor) {
    cursor.expect("{");
    symbols_.open_scope();
    declare_labels(cursor);
    while (!cursor.take("}")) {
      decode_statement(cursor);
    }
    symbols_.close_scope();
  }

  std::uint32_t new_labels(std::uint32_t count) {
    kernel_.targets.resize(kernel_.targets.size() + count);
    return kernel_.targets.size() - count;
  }

  /// Looks ahead through a scope, since a branch may precede its label.
  void declare_labels(Cursor cursor) {
    while (cursor.peek() != "}") {
      if (cursor.peek() == "{") {
        cursor.skip_braces();
        continue;
      }
      const std::string_view name = cursor.next();
      if (cursor.take(":")) {
        std::uint32_t count = 1;
        if (cursor.take(".branchtargets")) {
          for (cursor.next(); cursor.take(","); cursor.next()) {
            ++count;
          }
        }
        symbols_.declare(
            name, {.role = Symbol::Role::Label, .value = new_labels(count), .label_count = count});
      }
    }
  }

  void decode_statement(Cursor& cursor) {
    if (cursor.peek() == "{") {
      decode_scope(cursor);
    } else if (cursor.peek(1) == ":") {
      define_label(cursor);
    } else if (cursor.peek().starts_with('.')) {
      decode_directive(cursor);
    } else if (cursor.take("call") || cursor.take("call.uni")) {
      inline_call(cursor);
    } else {
      const auto return_label =
          return_labels_.empty() ? std::nullopt : std::optional(return_labels_.back());
      kernel_.code.push_back(Decoder(cursor, symbols_, kernel_, return_label).decode());
    }
  }

  Symbol next_symbol(Cursor& cursor) {
    const std::uint32_t line = cursor.line();
    return symbols_.find(cursor.next(), line);
  }

  void define_label(Cursor& cursor) {
    std::uint32_t label = next_symbol(cursor).value;
    cursor.expect(":");
    if (!cursor.take(".branchtargets")) {
      kernel_.targets[label] = kernel_.code.size();
      return;
    }
    do {
      const Symbol listed = next_symbol(cursor);
      if (listed.role != Symbol::Role::Label) {
        reject(cursor.line(), "a branch target is not a label");
      }
      listed_labels_.emplace_back(label++, listed.value);
    } while (cursor.take(","));
    cursor.expect(";");
  }

  void decode_directive(Cursor& cursor) {
    if (cursor.take(".reg")) {
      declare_registers(cursor);
    } else if (cursor.take(".shared")) {
      symbols_.declare_variable(parse_declaration(cursor), Space::Shared);
    } else if (cursor.take(".local") || cursor.take(".param")) {
      symbols_.declare_variable(parse_declaration(cursor), Space::Local);
    } else if (cursor.take(".pragma")) {
      cursor.next();
    } else {
      reject(cursor.line(), "unknown directive " + quoted(cursor.peek()));
    }
    cursor.expect(";");
  }

  void declare_registers(Cursor& cursor) {
    const std::string_view type_name = cursor.next();
    const std::optional<Type> type = parse_type(type_name.substr(1));
    if (!type) {
      reject(cursor.line(), "unknown register type " + quoted(type_name));
    }
    do {
      const std::string_view name = cursor.next();
      if (cursor.take("<")) {
        symbols_.declare_registers(name, *type, cursor.number());
        cursor.expect(">");
      } else {
        symbols_.declare_register(name, *type);
      }
    } while (cursor.take(","));
  }

  std::vector<Symbol> read_arguments(Cursor& cursor) {
    std::vector<Symbol> arguments;
    if (cursor.take("(")) {
      while (!cursor.take(")")) {
        arguments.push_back(next_symbol(cursor));
        cursor.take(",");
      }
    }
    return arguments;
  }

  void bind(const std::vector<Declaration>& names, const std::vector<Symbol>& arguments,
            std::uint32_t line) {
    if (names.size() != arguments.size()) {
      reject(line, "a call's arguments do not match the function");
    }
    for (std::size_t index = 0; index < names.size(); ++index) {
      symbols_.declare(names[index].name, arguments[index]);
    }
  }

  /// The callee's parameters become other names for the caller's argument variables.
  void inline_call(Cursor& cursor) {
    const std::uint32_t line = cursor.line();
    const std::vector<Symbol> results = read_arguments(cursor);
    cursor.take(",");
    const std::string_view name = cursor.next();
    const auto callee = functions_.find(name);
    if (callee == functions_.end()) {
      reject(line, "call of " + quoted(name) + ", which the module does not define");
    }
    if (return_labels_.size() == kMaxCallDepth) {
      reject(line, "recursive call of " + quoted(name));
    }
    cursor.take(",");
    const std::vector<Symbol> arguments = read_arguments(cursor);
    cursor.expect(";");

    symbols_.open_scope();
    bind(callee->second.results, results, line);
    bind(callee->second.parameters, arguments, line);
    return_labels_.push_back(new_labels(1));
    Cursor body = callee->second.body;
    decode_scope(body);
    kernel_.targets[return_labels_.back()] = kernel_.code.size();
    return_labels_.pop_back();
    symbols_.close_scope();
  }

  const Functions& functions_;
  Kernel& kernel_;
  Symbols symbols_;
  std::vector<std::uint32_t> return_labels_;
  /// Each entry of a list of branch targets, with the label that it names.
  std::vector<std::pair<std::uint32_t, std::uint32_t>> listed_labels_;
};

}  // namespace

void decode_body(const Function& entry, const Functions& functions,
                 const ModuleVariables& variables, Kernel& kernel) {
  BodyDecoder(functions, variables, kernel).decode(entry);
}

}  // namespace actuon::vgpu
