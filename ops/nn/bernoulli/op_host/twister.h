// MT19937, the CPU's generator, in a form that vectorizes.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

namespace opwright::ops {

struct Twister {
  static constexpr int64_t kWords = 624;
  // A uniform draw is the last 53 bits of two words.
  static constexpr int64_t kWordsPerDraw = 2;
  static constexpr int kDrawBits = 53;

  uint32_t words[kWords];
  int64_t used;

  // The next words, untempered: at least one, and at most `most`.
  std::span<const uint32_t> Take(int64_t most) {
    if (used == kWords) Twist();
    const std::span taken(words + used, std::min(most, kWords - used));
    used += taken.size();
    return taken;
  }

  void Skip(int64_t count) {
    while (count > 0) count -= Take(count).size();
  }

  static uint32_t Temper(uint32_t word) {
    word ^= word >> 11;
    word ^= word << 7 & 0x9d2c5680;
    word ^= word << 15 & 0xefc60000;
    return word ^ word >> 18;
  }

 private:
  static uint32_t Mix(uint32_t word, uint32_t next, uint32_t far) {
    return far ^ ((word & 0x80000000) | (next & 0x7fffffff)) >> 1 ^ (-(next & 1) & 0x9908b0df);
  }

  // Whole vectors come first, since at -O2 a loop with a remainder is not vectorized.
  template <int kFirst, int kEnd, int kOffset>
  void Renew() {
    constexpr int kRest = kEnd - (kEnd - kFirst) % 8;
    const auto renew = [&](int i) { words[i] = Mix(words[i], words[i + 1], words[i + kOffset]); };
    for (int i = kFirst; i < kRest; ++i) renew(i);
    for (int i = kRest; i < kEnd; ++i) renew(i);
  }

  void Twist() {
    constexpr int kFar = 397, kWrap = kWords - kFar;
    Renew<0, kWrap, kFar>();
    Renew<kWrap, kWords - 1, -kWrap>();
    words[kWords - 1] = Mix(words[kWords - 1], words[0], words[kFar - 1]);
    used = 0;
  }
};

}  // namespace opwright::ops
