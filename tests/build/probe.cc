// The smallest extension that uses ATen, its threads and torch's pybind11 casters.

#include <ATen/Parallel.h>
#include <ATen/core/Tensor.h>
#include <ATen/ops/empty.h>
#include <torch/csrc/utils/pybind.h>

#include <cstdint>
#include <stdexcept>

extern "C" int64_t emitted_answer();

namespace {

at::Tensor ThreadOfEachElement(int64_t count) {
  at::Tensor threads = at::empty({count}, at::kLong);
  int64_t* data = threads.mutable_data_ptr<int64_t>();
  at::parallel_for(0, count, /*grain_size=*/1, [&](int64_t begin, int64_t end) {
    std::fill(data + begin, data + end, at::get_thread_num());
  });
  return threads;
}

}  // namespace

PYBIND11_MODULE(probe, module) {
  module.def("thread_of_each_element", &ThreadOfEachElement);
  module.def("emitted_answer", &emitted_answer);
  module.def("fail", [] { throw std::invalid_argument("as asked"); });
}
