// The device's random generators. Each drives a CPU engine of its own, so a seed gives the CPU's
// numbers and leaves the CPU's generator alone.
#pragma once

#include <ATen/core/Generator.h>

namespace opwright::runtime {

at::Generator NewGenerator(c10::Device device);
const at::Generator& DefaultGenerator(c10::Device device);

// The engine behind `generator`, or behind the device's default one.
at::Generator CpuEngineOf(const std::optional<at::Generator>& generator, c10::Device device);

}  // namespace opwright::runtime
