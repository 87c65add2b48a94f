// A partition of a oneDNN graph as an op of the host target. partitioner.py makes them.
#include <oneapi/dnnl/dnnl_graph.hpp>
#include <span>

#include "metadef/op_def.h"
#include "targets/host/host_kernel.h"
#include "targets/host/onednn/bounded_cache.h"
#include "targets/host/onednn/engine.h"

namespace opwright::host::onednn {
namespace {

using namespace metadef;
using dnnl::graph::logical_tensor;

constexpr size_t kShapesPerPartition = 32;
constexpr size_t kPackedWeightMegabytes = 2048;

// The tiling data. Each operand has its rank, sizes and strides in `geometry`.
struct Shapes {
  int64_t weights_epoch;
  int64_t length;
  int64_t geometry[1 + kMaxOperands * (1 + 2 * DNNL_MAX_NDIMS)];

  void Add(int64_t number) { geometry[length++] = number; }
  void Add(const int64_t* sizes, const int64_t* strides, int rank) {
    Add(rank);
    for (int axis = 0; axis < rank; ++axis) Add(sizes[axis]);
    for (int axis = 0; axis < rank; ++axis) Add(strides[axis]);
  }
};

// oneDNN knows packed weights only by the address of their source, and can forget only all at once.
void ForgetPackedWeightsBefore(int64_t epoch) {
  static std::mutex mutex;
  static int64_t known_epoch = -1;
  const std::lock_guard lock(mutex);
  if (epoch <= known_epoch) return;
  known_epoch = epoch;
  dnnl::graph::set_constant_tensor_cache_capacity(dnnl::engine::kind::cpu, kPackedWeightMegabytes);
}

Verdict Tile(const TilingContext& context, Tiling& tiling) {
  Shapes& shapes = tiling.Emplace<Shapes>();
  shapes.weights_epoch = std::get<int64_t>(context.attributes()[0]);
  shapes.length = 0;
  for (const TensorDesc& operand : context.operands()) {
    int64_t sizes[DNNL_MAX_NDIMS];
    for (int axis = 0; axis < operand.shape.rank(); ++axis)
      sizes[axis] = operand.shape.extent(axis);
    shapes.Add(sizes, operand.strides, operand.shape.rank());
  }
  // oneDNN divides the work when it compiles.
  shapes.Add(context.platform().core_count);
  return Verdict::Capable();
}

class Partition : public HostKernel {
 public:
  Partition(dnnl_graph_partition_t partition, std::span<const dnnl_graph_logical_tensor_t> ports,
            int input_count, DataType compute_type)
      : HostKernel{RunBlock},
        partition_(partition),
        ports_(ports.begin(), ports.end()),
        input_count_(input_count) {
    Kernel kernel = {};
    kernel.compute_type = compute_type;
    kernel.converts_operands = true;
    kernel.handle = static_cast<const HostKernel*>(this);
    op.kernels().Add(kernel);
    op.templates().Add(kAnyArchitecture, 0, {"onednn", Tile});
#if METADEF_VERSION_NUM >= 90200000
    op.SetSupportPcieThrough();
#endif
  }

  struct Compiled {
    dnnl::graph::compiled_partition code;
    std::vector<logical_tensor> ports;
  };

  std::shared_ptr<const Compiled> CompiledFor(const Shapes& shapes) const {
    const std::string_view key(reinterpret_cast<const char*>(shapes.geometry),
                               shapes.length * sizeof(int64_t));
    return compiled_.Get(key, [&] { return Compile(shapes); });
  }

  OpDef op{"Partition"};

 private:
  static void RunBlock(const KernelCall& call, int64_t) {
    const auto& self =
        static_cast<const Partition&>(*static_cast<const HostKernel*>(call.kernel->handle));
    const Shapes& shapes = call.tiling->As<Shapes>();
    ForgetPackedWeightsBefore(shapes.weights_epoch);
    const std::shared_ptr<const Compiled> compiled = self.CompiledFor(shapes);
    std::vector<dnnl::graph::tensor> inputs, outputs;
    for (int i = 0; i < std::ssize(call.operands); ++i) {
      (i < call.input_count ? inputs : outputs)
          .emplace_back(compiled->ports[i], Engine(), DataOf(call.operands[i]));
    }
    thread_local dnnl::stream stream(Engine());
    compiled->code.execute(stream, inputs, outputs);
  }

  Compiled Compile(const Shapes& shapes) const {
    std::vector<logical_tensor> ports;
    const int64_t* next = shapes.geometry;
    for (dnnl_graph_logical_tensor_t port : ports_) {
      const int64_t rank = *next++;
      std::copy_n(next, rank, port.dims);
      std::copy_n(next + rank, rank, port.layout.strides);
      next += 2 * rank;
      ports.emplace_back(port);
    }
    const auto outputs = ports.begin() + input_count_;
    return {partition_.compile({ports.begin(), outputs}, {outputs, ports.end()}, Engine()), ports};
  }

  const dnnl::graph::partition partition_;
  const std::vector<dnnl_graph_logical_tensor_t> ports_;
  const int input_count_;
  mutable BoundedCache<Compiled> compiled_{kShapesPerPartition};
};

}  // namespace

extern "C" {

[[gnu::visibility("default")]] void opwright_start_onednn() {
  Engine();
  ForgetPackedWeightsBefore(0);
}

// Takes over `partition`, and compiles it for the ports' shapes. Null if oneDNN cannot.
[[gnu::visibility("default")]] Partition* opwright_create_partition(
    dnnl_graph_partition_t partition, const dnnl_graph_logical_tensor_t* ports, int input_count,
    int port_count, int threads) {
  const bool is_narrow = ports[input_count].data_type == dnnl_bf16;
  auto made = std::make_unique<Partition>(partition, std::span(ports, port_count), input_count,
                                          is_narrow ? DataType::kBFloat16 : DataType::kFloat32);
  Shapes shapes = {};
  for (const auto& port : std::span(ports, port_count)) {
    shapes.Add(port.dims, port.layout.strides, port.ndims);
  }
  shapes.Add(threads);
  try {
    made->CompiledFor(shapes);
  } catch (const dnnl::error&) {
    return nullptr;
  }
  return made.release();
}

[[gnu::visibility("default")]] const OpDef* opwright_partition_op(const Partition* partition) {
  return &partition->op;
}

[[gnu::visibility("default")]] void opwright_destroy_partition(Partition* partition) {
  delete partition;
}
}

}  // namespace opwright::host::onednn
