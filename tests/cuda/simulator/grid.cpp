#include "tests/cuda/simulator/grid.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>
#include <span>
#include <stdexcept>

namespace simulator {
namespace {

using Mask = uint32_t;
constexpr Mask kAllLanes = ~Mask{0};
// What memory and registers hold before they are written.
constexpr std::byte kLitter{0xAB};

template <class Visit>
void ForEachLane(Mask mask, const Visit& visit) {
  for (; mask != 0; mask &= mask - 1) visit(std::countr_zero(mask));
}

// What the warps of a block share.
struct Block {
  const Program& program;
  const DeviceMemory& memory;
  std::vector<std::byte> parameters;
  std::vector<std::byte> constants;
  std::vector<std::byte> shared;
};

class Warp {
 public:
  Warp(Block& block, int index)
      : block_(block),
        registers_(block.program.register_count),
        local_(kWarp * block.program.local_bytes, kLitter) {
    std::memset(registers_.data(), static_cast<int>(kLitter), registers_.size() * sizeof(Lanes));
    registers_[kZero].fill(0);
    std::iota(registers_[kThreadIndex].begin(), registers_[kThreadIndex].end(), index * kWarp);
    for (const auto& [value, place] : block.program.immediates) registers_[place].fill(value);
  }

  void Start(unsigned block_index) {
    registers_[kBlockIndex].fill(block_index);
    paths_ = {{0, kAllLanes}};
  }

  // Returns the barrier or the exit at which it has stopped.
  const Instruction& Run() {
    const std::vector<Instruction>& instructions = block_.program.instructions;
    while (true) {
      // The lanes that are furthest behind go first, so that paths meet again.
      const auto runnable = std::ranges::find_if(
          paths_, [&](const auto& path) { return !Waits(instructions[path.first]); });
      if (runnable != paths_.end()) {
        const auto [index, mask] = *runnable;
        paths_.erase(runnable);
        RunToBranch(index, mask);
        continue;
      }
      if (paths_.size() > 1) throw std::runtime_error("a warp's threads wait at different places");
      const size_t index = paths_.begin()->first;
      const Instruction& instruction = instructions[index];
      if (instruction.kind != Instruction::kExit) paths_ = {{index + 1, kAllLanes}};
      if (instruction.kind != Instruction::kShuffle) return instruction;
      Shuffle(instruction);
    }
  }

 private:
  static bool Waits(const Instruction& instruction) {
    return instruction.kind >= Instruction::kShuffle;
  }

  void RunToBranch(size_t index, Mask mask) {
    const std::vector<Instruction>& instructions = block_.program.instructions;
    for (; !Waits(instructions[index]); ++index) {
      const Instruction& instruction = instructions[index];
      const Mask chosen = mask & Guarded(instruction);
      if (instruction.kind == Instruction::kBranch) {
        if (chosen != 0) paths_[instruction.offset] |= chosen;
        if (chosen != mask) paths_[index + 1] |= mask & ~chosen;
        return;
      }
      Execute(instruction, chosen);
    }
    paths_[index] |= mask;
  }

  Mask Guarded(const Instruction& instruction) const {
    Mask set = 0;
    for (int lane = 0; instruction.guard != kZero && lane < kWarp; ++lane) {
      set |= (registers_[instruction.guard][lane] & 1) << lane;
    }
    return instruction.skipped_if ? ~set : set;
  }

  void Execute(const Instruction& instruction, Mask mask) {
    const std::vector<int>&sources = instruction.sources, &results = instruction.results;
    Lanes value;
    switch (instruction.kind) {
      case Instruction::kCompute:
        instruction.operation(value, {&registers_[sources[0]], &registers_[sources[1]],
                                      &registers_[sources[2]], &registers_[sources[3]]});
        for (const int result : results) Write(result, value, mask);
        return;
      case Instruction::kPack: {
        const Type part = {'b', instruction.type.bits / static_cast<int>(sources.size())};
        value.fill(0);
        for (size_t i = 0; i < sources.size(); ++i) {
          for (int lane = 0; lane < kWarp; ++lane) {
            value[lane] |= part.Extend(registers_[sources[i]][lane]) << i * part.bits;
          }
        }
        return Write(results[0], value, mask);
      }
      case Instruction::kUnpack:
        value = registers_[sources[0]];
        for (const int result : results) {
          Write(result, value, mask);
          for (uint64_t& bits : value) bits >>= instruction.type.bits / results.size();
        }
        return;
      default:
        if (instruction.type.bits == 8) return Transfer<uint8_t>(instruction, mask);
        if (instruction.type.bits == 16) return Transfer<uint16_t>(instruction, mask);
        if (instruction.type.bits == 32) return Transfer<uint32_t>(instruction, mask);
        return Transfer<uint64_t>(instruction, mask);
    }
  }

  void Write(int place, const Lanes& value, Mask mask) {
    Lanes& lanes = registers_[place];
    if (mask == kAllLanes) {
      // Not by assignment, which gcc makes a slow string instruction.
#pragma GCC unroll 8
      for (int lane = 0; lane < kWarp; lane += 4) std::memcpy(&lanes[lane], &value[lane], 32);
    } else {
      ForEachLane(mask, [&](int lane) { lanes[lane] = value[lane]; });
    }
  }

  template <class Word>
  void Transfer(const Instruction& instruction, Mask mask) {
    const bool loads = instruction.kind == Instruction::kLoad;
    const std::span<const int> places =
        loads ? instruction.results : std::span(instruction.sources).subspan(1);
    const Lanes& addresses = registers_[instruction.sources[0]];
    const Type type = instruction.type;
    // Most loads are of one parameter for all lanes.
    if (loads && places.size() == 1 && mask == kAllLanes &&
        addresses[0] >> kSpaceShift == kParameter &&
        std::ranges::count(addresses, addresses[0]) == kWarp) {
      const std::byte* word = Reach(addresses[0] + instruction.offset, sizeof(Word), 0);
      return registers_[places[0]].fill(type.Extend(*reinterpret_cast<const Word*>(word)));
    }
    ForEachLane(mask, [&](int lane) {
      const uint64_t address = addresses[lane] + instruction.offset;
      Word* word = reinterpret_cast<Word*>(Reach(address, places.size() * sizeof(Word), lane));
      for (const int place : places) {
        if (loads) {
          registers_[place][lane] = type.Extend(*word++);
        } else {
          *word++ = registers_[place][lane];
        }
      }
    });
  }

  std::byte* Reach(uint64_t address, size_t bytes, int lane) {
    if ((address & (bytes - 1)) != 0) throw std::runtime_error("an access is misaligned");
    const uint64_t space = address >> kSpaceShift, offset = address - (space << kSpaceShift);
    if (space == kGlobal) {
      DeviceMemory::Range& known = ranges_[offset >> kRangeShift & (std::size(ranges_) - 1)];
      if (!known.Holds(offset, bytes)) known = block_.memory.RangeFrom(offset);
      if (!known.Holds(offset, bytes))
        throw std::runtime_error("an access is not to device memory");
      return reinterpret_cast<std::byte*>(offset);
    }
    const size_t frame = block_.program.local_bytes;
    std::span<std::byte> whole;
    if (space == kParameter) whole = block_.parameters;
    if (space == kShared) whole = block_.shared;
    if (space == kLocal) whole = std::span(local_).subspan(lane * frame, frame);
    if (space == kConstant) whole = block_.constants;
    if (offset + bytes > whole.size()) throw std::runtime_error("an access is out of bounds");
    return &whole[offset];
  }

  // Its sources are the value, the distance, the last lane and the lanes that take part.
  void Shuffle(const Instruction& instruction) {
    const auto source = [&](int index) -> const Lanes& {
      return registers_[instruction.sources.at(index)];
    };
    if (source(2)[0] != kWarp - 1 || static_cast<Mask>(source(3)[0]) != kAllLanes) {
      throw std::runtime_error("the simulator shuffles only whole warps");
    }
    Lanes value;
    for (int lane = 0; lane < kWarp; ++lane)
      value[lane] = source(0)[lane ^ source(1)[lane] % kWarp];
    registers_[instruction.results[0]] = value;
  }

  static constexpr int kRangeShift = 12;

  Block& block_;
  std::vector<Lanes> registers_;
  std::vector<std::byte> local_;
  std::map<size_t, Mask> paths_;    // The lanes that are at each instruction.
  DeviceMemory::Range ranges_[16];  // Recent ones, by the address's page.
};

}  // namespace

void Run(const Program& program, const Grid& grid, void* const* arguments,
         const DeviceMemory& memory) {
  Block block = {program,
                 memory,
                 std::vector<std::byte>(program.parameter_bytes),
                 program.constant_memory,
                 {}};
  for (const auto& [offset, bytes] : program.parameters) {
    std::memcpy(&block.parameters[offset], *arguments++, bytes);
  }
  std::vector<Warp> warps;
  for (unsigned index = 0; index < grid.threads / kWarp; ++index) warps.emplace_back(block, index);

  for (unsigned index = grid.blocks; index-- > 0;) {
    block.shared.assign(grid.shared_bytes, kLitter);
    for (Warp& warp : warps) warp.Start(index);
    const Instruction* stop;
    do {
      stop = &warps.front().Run();
      for (Warp& warp : std::span(warps).subspan(1)) {
        if (&warp.Run() != stop)
          throw std::runtime_error("a block's warps wait at different places");
      }
    } while (stop->kind != Instruction::kExit);
  }
}

}  // namespace simulator
