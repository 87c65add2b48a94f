// A PTX module with one entry, parsed into one run of instructions. Calls are inlined.
#pragma once

#include <map>

#include "tests/cuda/simulator/arithmetic.h"

namespace simulator {

// An address's top byte. Device memory is the host's.
enum Space : uint64_t { kGlobal, kParameter, kShared, kLocal, kConstant };
inline constexpr int kSpaceShift = 56;

// The registers that every program has.
enum FixedRegister { kZero, kThreadIndex, kBlockIndex, kCarry, kScratch, kFixedRegisterCount };

struct Instruction {
  enum Kind { kCompute, kPack, kUnpack, kLoad, kStore, kBranch, kShuffle, kBarrier, kExit };

  Kind kind = kCompute;
  // It runs in the lanes where this register's lowest bit is not `skipped_if`.
  int guard = kZero;
  bool skipped_if = true;
  std::vector<int> results = {};
  std::vector<int> sources = {};  // A load's or store's first is the address.
  Type type = {};
  int64_t offset = 0;  // From the address, or the index of a branch's target.
  Operation operation = {};
};

struct Program {
  struct Parameter {
    size_t offset;
    size_t bytes;
  };

  std::string name;
  std::vector<Instruction> instructions;
  std::vector<Parameter> parameters;
  size_t parameter_bytes = 0;
  size_t local_bytes = 0;
  std::vector<std::byte> constant_memory;
  int register_count = kFixedRegisterCount;
  std::map<uint64_t, int> immediates;  // Each has a register.
};

Program Parse(std::string_view ptx);

}  // namespace simulator
