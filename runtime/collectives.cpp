#include "runtime/collectives.h"

#include <torch/library.h>

#include <mutex>
#include <torch/csrc/distributed/c10d/ProcessGroup.hpp>

#include "runtime/cpu_call.h"
#include "runtime/device.h"

namespace opwright::runtime {
namespace {

// Gloo's work on the mirrors. Whoever first sees it finished writes the results back.
class MirroredWork final : public c10d::Work {
 public:
  MirroredWork(c10::intrusive_ptr<c10d::Work> work, std::unique_ptr<CpuCall> call)
      : Work(/*rank=*/-1, work->retrieveOpType()), work_(std::move(work)), call_(std::move(call)) {}

  bool wait(std::chrono::milliseconds timeout) override {
    return work_->wait(timeout) && WriteBack();
  }
  bool isCompleted() override { return work_->isCompleted() && WriteBack(); }
  bool isSuccess() const override { return work_->isSuccess(); }
  std::exception_ptr exception() const override { return work_->exception(); }
  int sourceRank() const override { return work_->sourceRank(); }
  void abort() override { work_->abort(); }
  std::vector<at::Tensor> result() override { return OnDevice(work_->result()).toTensorVector(); }

  c10::intrusive_ptr<c10::ivalue::Future> getFuture() override {
    const c10::intrusive_ptr<c10::ivalue::Future> future = work_->getFuture();
    const auto self = c10::intrusive_ptr<MirroredWork>::reclaim_copy(this);
    return future->then([self](c10::ivalue::Future& done) { return self->OnDevice(done.value()); },
                        future->elementType());
  }

 private:
  bool WriteBack() {
    const std::lock_guard lock(mutex_);
    if (!completed_) call_->WriteBack();
    return completed_ = true;
  }

  c10::IValue OnDevice(c10::IValue value) {
    WriteBack();
    const std::lock_guard lock(mutex_);
    call_->MoveToDevice(value);
    return value;
  }

  const c10::intrusive_ptr<c10d::Work> work_;
  const std::unique_ptr<CpuCall> call_;
};

// The schemas don't say, but only an input is named one.
bool IsFilledByCollective(const c10::Argument& argument) {
  return !argument.name().starts_with("input");
}

class Collective final : public c10::OperatorKernel {
 public:
  explicit Collective(c10::SafeKernelFunction upstream) : upstream_(std::move(upstream)) {}

  void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet keys,
                  torch::jit::Stack* stack) {
    const size_t base = stack->size() - op.schema().arguments().size();
    const c10::IValue& group_argument =
        (*stack)[base + op.schema().argumentIndexWithName("process_group").value()];
    const auto group = group_argument.toCustomClass<c10d::ProcessGroup>();
    if (Serves(*group, kDeviceType)) {
      const c10::intrusive_ptr<c10d::Backend> backend = group->getBackend(kDeviceType);
      // A library made for the chip takes its tensors as they are.
      if (backend->getBackendName() != "gloo") return upstream_.callBoxed(op, keys, stack);
      if (!Serves(*group, c10::kCPU))
        group->setBackend(c10::kCPU, c10d::ProcessGroup::GLOO, backend);
    }

    auto call = std::make_unique<CpuCall>(op, IsFilledByCollective, stack);
    for (size_t i = base; i + 1 < stack->size(); ++i) call->MoveToDevice((*stack)[i]);
    stack->back() =
        c10::static_intrusive_pointer_cast<c10d::Work>(c10::make_intrusive<MirroredWork>(
            stack->back().toCustomClass<c10d::Work>(), std::move(call)));
  }

 private:
  static bool Serves(const c10d::ProcessGroup& group, c10::DeviceType type) {
    return std::ranges::count(group.getDeviceTypes(), type, &c10::Device::type) > 0;
  }

  const c10::SafeKernelFunction upstream_;
};

struct Silence final : c10::WarningHandler {
  void process(const c10::Warning&) override {}
};

}  // namespace

void RouteCollectivesToGloo() {
  constexpr c10::DispatchKey kKey = c10::DispatchKey::PrivateUse1;
  static auto& library =
      *new torch::Library(torch::Library::IMPL, "c10d", kKey, __FILE__, __LINE__);
  // The dispatcher warns when a kernel is replaced, which is the point here.
  Silence silence;
  const c10::WarningUtils::WarningHandlerGuard quiet(&silence);
  c10::Dispatcher& dispatcher = c10::Dispatcher::singleton();
  for (const c10::OperatorName& name : dispatcher.getAllOpNames()) {
    if (name.getNamespace() != "c10d") continue;
    const std::optional<c10::OperatorHandle> op = dispatcher.findSchema(name);
    if (!op || !op->hasKernelForDispatchKey(kKey)) continue;
    auto kernel = std::make_unique<Collective>(op->getComputedKernelForDispatchKey(kKey));
    library.impl(c10::toString(name).c_str(),
                 torch::CppFunction::makeFromBoxedFunctor(std::move(kernel)));
  }
}

}  // namespace opwright::runtime
