#include "tests/cuda/simulator/program.h"

#include <algorithm>
#include <span>
#include <stdexcept>

namespace simulator {
namespace {

using Addresses = std::map<std::string, uint64_t>;

constexpr size_t kAlignment = 16;

bool IsWordCharacter(char c) {
  return std::isalnum(c) || std::string_view("_$%.-").find(c) != std::string_view::npos;
}

std::vector<std::string> Tokenize(std::string_view text) {
  std::vector<std::string> tokens;
  while (!text.empty()) {
    size_t length =
        std::max<size_t>(std::ranges::find_if_not(text, IsWordCharacter) - text.begin(), 1);
    if (text.starts_with("//")) {
      length = std::min(text.find('\n'), text.size());
    } else if (!std::isspace(text[0])) {
      tokens.emplace_back(text.substr(0, length));
    }
    text.remove_prefix(length);
  }
  return tokens;
}

bool IsNumber(const std::string& token) { return std::isdigit(token[0]) || token[0] == '-'; }

// A float is given by its bits, after 0f or 0d.
uint64_t NumberOf(const std::string& token) {
  const bool is_float = token[0] == '0' && token.find_first_of("fFdD") == 1;
  return is_float ? std::stoull(token.substr(2), nullptr, 16) : std::stoull(token, nullptr, 0);
}

class Cursor {
 public:
  explicit Cursor(std::span<const std::string> tokens = {}) : rest_(tokens) {}

  bool IsAtEnd() const { return rest_.empty(); }
  const std::string& Peek() const {
    if (IsAtEnd()) throw std::runtime_error("the PTX ends too soon");
    return rest_.front();
  }
  const std::string& Take() {
    const std::string& token = Peek();
    rest_ = rest_.subspan(1);
    return token;
  }
  bool Accept(std::string_view token) { return Peek() == token && (Take(), true); }
  void SkipPast(std::string_view token) {
    while (Take() != token) continue;
  }

 private:
  std::span<const std::string> rest_;
};

struct Variable {
  std::string name;
  size_t bytes;
};

// What follows its state space, such as `.align 8 .b8 name[16]`.
Variable TakeVariable(Cursor& cursor) {
  if (cursor.Accept(".align")) cursor.Take();
  const size_t element_bytes = Opcode(cursor.Take()).types.at(0).bits / 8;
  Variable variable = {cursor.Take(), element_bytes};
  if (cursor.Accept("[") && !cursor.Accept("]")) {
    variable.bytes *= NumberOf(cursor.Take());
    cursor.SkipPast("]");
  }
  return variable;
}

// Makes room at the end of a space, and returns the address.
uint64_t Reserve(Space space, size_t& size, size_t bytes, size_t alignment = kAlignment) {
  const size_t offset = (size + alignment - 1) / alignment * alignment;
  size = offset + bytes;
  return space << kSpaceShift | offset;
}

struct Function {
  std::vector<Variable> parameters;  // Its result comes first.
  Cursor body;
};

class Parser {
 public:
  explicit Parser(std::string_view ptx) : tokens_(Tokenize(ptx)) {
    for (Cursor cursor(tokens_); !cursor.IsAtEnd();) {
      const std::string& token = cursor.Take();
      if (token == ".entry" || token == ".func") TakeFunction(cursor, token == ".entry");
      if (token == ".shared") globals_[TakeVariable(cursor).name] = kShared << kSpaceShift;
      if (token == ".global" || token == ".const") TakeTable(cursor);
    }
  }

  Program Finish() && {
    const Function& entry = functions_.at(program_.name);
    std::vector<uint64_t> addresses;
    for (const Variable& parameter : entry.parameters) {
      addresses.push_back(Reserve(kParameter, program_.parameter_bytes, parameter.bytes, 8));
      program_.parameters.push_back({program_.parameter_bytes - parameter.bytes, parameter.bytes});
    }
    Inline(entry, addresses);
    program_.instructions.push_back({Instruction::kExit});
    return std::move(program_);
  }

 private:
  // The names in one copy of a function.
  struct Scope {
    Addresses variables;
    std::map<std::string, int> registers = {{"%tid.x", kThreadIndex}, {"%ctaid.x", kBlockIndex}};
    std::map<std::string, size_t> labels = {};
    std::map<size_t, std::string> branches = {};
  };

  void TakeFunction(Cursor& cursor, bool is_entry) {
    Function function;
    const auto take_parameters = [&] {
      if (!cursor.Accept("(")) return;
      while (!cursor.Accept(")")) {
        if (cursor.Take() == ".param") function.parameters.push_back(TakeVariable(cursor));
      }
    };
    take_parameters();
    const std::string name = cursor.Take();
    take_parameters();
    if (cursor.Accept(";")) return;
    cursor.SkipPast("{");
    function.body = cursor;
    for (int depth = 1; depth > 0;) {
      const std::string& token = cursor.Take();
      depth += (token == "{") - (token == "}");
    }
    functions_[name] = function;
    if (is_entry) program_.name = name;
  }

  // Of bytes.
  void TakeTable(Cursor& cursor) {
    const Variable table = TakeVariable(cursor);
    size_t size = program_.constant_memory.size();
    globals_[table.name] = Reserve(kConstant, size, table.bytes);
    program_.constant_memory.resize(size);
    for (size_t at = size - table.bytes; !cursor.Accept(";");) {
      const std::string& token = cursor.Take();
      if (IsNumber(token)) program_.constant_memory.at(at++) = std::byte(NumberOf(token));
    }
  }

  void Inline(const Function& function, const std::vector<uint64_t>& arguments) {
    Scope scope = {globals_};
    for (size_t i = 0; i < arguments.size(); ++i) {
      scope.variables[function.parameters.at(i).name] = arguments[i];
    }
    Cursor cursor = function.body;
    for (int depth = 1; depth > 0;) {
      Cursor after = cursor;
      const std::string& token = after.Take();
      if (token == "{" || token == "}") {
        depth += token == "{" ? 1 : -1;
      } else if (token == ".param" || token == ".local") {
        const Variable variable = TakeVariable(after);
        scope.variables[variable.name] = Reserve(kLocal, program_.local_bytes, variable.bytes);
        after.SkipPast(";");
      } else if (token == ".reg" || token == ".pragma") {
        after.SkipPast(";");
      } else if (after.Accept(":")) {
        scope.labels[token] = program_.instructions.size();
      } else {
        TakeInstruction(after = cursor, scope);
      }
      cursor = after;
    }
    scope.labels[kReturn] = program_.instructions.size();
    for (const auto& [branch, label] : scope.branches) {
      program_.instructions[branch].offset = scope.labels.at(label);
    }
  }

  void TakeCall(Cursor& cursor, const Scope& scope) {
    const Function* callee = nullptr;
    std::vector<uint64_t> arguments;
    while (!cursor.Accept(";")) {
      const std::string& token = cursor.Take();
      if (scope.variables.contains(token)) {
        arguments.push_back(scope.variables.at(token));
      } else if (IsWordCharacter(token[0])) {
        callee = &functions_.at(token);
      }
    }
    Inline(*callee, arguments);
  }

  void TakeInstruction(Cursor& cursor, Scope& scope) {
    Instruction instruction;
    if (cursor.Accept("@")) {
      instruction.skipped_if = cursor.Accept("!");
      instruction.guard = RegisterFor(cursor.Take(), scope);
    }
    const Opcode opcode(cursor.Take());
    if (opcode.name == "call" && instruction.guard == kZero) return TakeCall(cursor, scope);
    if (opcode.name == "bra" || opcode.name == "ret") {
      instruction.kind = Instruction::kBranch;
      scope.branches[program_.instructions.size()] = opcode.name == "ret" ? kReturn : cursor.Take();
      cursor.SkipPast(";");
      return program_.instructions.push_back(instruction);
    }

    for (bool is_first = true; !cursor.Accept(";"); is_first = false) {
      const bool is_result = is_first && opcode.name != "st";
      TakeOperand(cursor, scope, is_result ? instruction.results : instruction.sources,
                  instruction.offset);
      cursor.Accept(",");
    }
    if (!opcode.types.empty()) instruction.type = opcode.types[0];
    Add(opcode, instruction);
  }

  // A register or a number, an address, or several registers.
  void TakeOperand(Cursor& cursor, Scope& scope, std::vector<int>& registers, int64_t& offset) {
    const bool is_enclosed = cursor.Accept("{") || cursor.Accept("[");
    do {
      registers.push_back(RegisterFor(cursor.Take(), scope));
    } while (cursor.Accept(is_enclosed ? "," : "|"));
    if (cursor.Accept("+")) offset = NumberOf(cursor.Take());
    if (is_enclosed) cursor.Take();
  }

  void Add(const Opcode& opcode, Instruction instruction) {
    using enum Instruction::Kind;
    const std::string& name = opcode.name;
    if (name == "ld" || name == "st") {
      instruction.kind = name == "ld" ? kLoad : kStore;
    } else if (opcode.text == "bar.sync") {
      instruction.kind = kBarrier;
    } else if (opcode.text == "shfl.sync.bfly.b32") {
      instruction.kind = kShuffle;
    } else if (name == "mov" && instruction.sources.size() + instruction.results.size() > 2) {
      instruction.kind = instruction.sources.size() > 1 ? kPack : kUnpack;
    } else if (instruction.results.size() > 1) {
      Instruction unpack = instruction;
      instruction.results = unpack.sources = std::vector<int>(1, kScratch);
      unpack.kind = kUnpack;
      Add(opcode, instruction);
      instruction = unpack;
    } else {
      instruction.operation = OperationOf(opcode);
      if (opcode.ReadsCarry()) instruction.sources.push_back(kCarry);
      if (opcode.Has("cc")) instruction.results.push_back(kCarry);
      instruction.sources.resize(Sources().size(), kZero);
    }
    program_.instructions.push_back(instruction);
  }

  int RegisterFor(const std::string& token, Scope& scope) {
    const auto find = [&](auto& registers, const auto& key) {
      const auto [place, is_new] = registers.emplace(key, program_.register_count);
      program_.register_count += is_new;
      return place->second;
    };
    if (IsNumber(token)) return find(program_.immediates, NumberOf(token));
    if (scope.variables.contains(token)) return find(program_.immediates, scope.variables[token]);
    return find(scope.registers, token);
  }

  static constexpr const char* kReturn = "";

  const std::vector<std::string> tokens_;
  std::map<std::string, Function> functions_;
  Addresses globals_;
  Program program_;
};

}  // namespace

Program Parse(std::string_view ptx) { return Parser(ptx).Finish(); }

}  // namespace simulator
