#include "runtime/generator.h"

#include <ATen/CPUGeneratorImpl.h>

#include <vector>

#include "runtime/device.h"
#include "runtime/fork.h"

namespace opwright::runtime {
namespace {

class DeviceGenerator final : public c10::GeneratorImpl {
 public:
  DeviceGenerator(c10::Device device, at::Generator engine)
      : GeneratorImpl(device, c10::DispatchKeySet(c10::DispatchKey::PrivateUse1)),
        engine_(std::move(engine)) {}

  const at::Generator& engine() const { return engine_; }

  void set_current_seed(uint64_t seed) override { Locked()->set_current_seed(seed); }
  uint64_t current_seed() const override { return Locked()->current_seed(); }
  uint64_t seed() override { return Locked()->seed(); }
  // The engine has no offset, but pickling reads and restores one.
  void set_offset(uint64_t offset) override {
    TORCH_CHECK(offset == 0, "this generator has no offset");
  }
  uint64_t get_offset() const override { return 0; }
  void set_state(const c10::TensorImpl& state) override { Locked()->set_state(state); }
  c10::intrusive_ptr<c10::TensorImpl> get_state() const override { return Locked()->get_state(); }

 private:
  // Kernels draw under the engine's mutex, not ours.
  struct LockedEngine {
    c10::GeneratorImpl* engine;
    std::lock_guard<std::mutex> lock{engine->mutex_};
    c10::GeneratorImpl* operator->() const { return engine; }
  };
  LockedEngine Locked() const { return {engine_.unsafeGetGeneratorImpl()}; }

  DeviceGenerator* clone_impl() const override {
    return new DeviceGenerator(device(), at::Generator(Locked()->clone()));
  }

  const at::Generator engine_;
};

at::Generator MakeGenerator(c10::DeviceIndex index) {
  return at::make_generator<DeviceGenerator>(c10::Device(kDeviceType, index),
                                             at::detail::createCPUGenerator());
}

}  // namespace

at::Generator NewGenerator(c10::Device device) { return MakeGenerator(IndexOf(device)); }

// There is one for any index that a device may have, so that seeding need not count the devices.
// Counting opens a GPU's driver, which a child forked afterwards cannot use.
const at::Generator& DefaultGenerator(c10::Device device) {
  static const auto& generators = *[] {
    auto* made = new std::vector<at::Generator>;
    for (c10::DeviceIndex index = 0; index < metadef::kMaxDevices; ++index) {
      made->emplace_back(MakeGenerator(index)).seed();
      HoldAcrossFork(
          made->back().get<DeviceGenerator>()->engine().unsafeGetGeneratorImpl()->mutex_);
    }
    return made;
  }();
  return generators.at(device.has_index() ? device.index() : IndexOf(device));
}

at::Generator CpuEngineOf(const std::optional<at::Generator>& generator, c10::Device device) {
  const at::Generator& chosen =
      generator && generator->defined() ? *generator : DefaultGenerator(device);
  TORCH_CHECK(chosen.device().type() == kDeviceType, "Expected a '", kDeviceType,
              "' device type for generator but found '", chosen.device().type(), "'");
  return chosen.get<DeviceGenerator>()->engine();
}

}  // namespace opwright::runtime
