// Convolution by oneDNN's primitives, in float32.
#include "ops/nn/convolution/op_host/convolution.h"
#include "targets/host/matrix/library_kernel.h"
#include "targets/host/onednn/engine.h"
#include "targets/host/onednn/plan.h"

namespace opwright::ops {
namespace {

using namespace metadef;
using host::onednn::Engine;
using host::onednn::Plan;
using Data = ConvolutionTiling;
using Desc = dnnl::memory::desc;
using Dims = dnnl::memory::dims;

static_assert(std::has_unique_object_representations_v<Data>);

constexpr auto kFloat = dnnl::memory::data_type::f32;

// One value for each spatial axis.
template <class Field>
Dims Along(const Data& data, Field field) {
  Dims values;
  for (const Data::Axis& axis : std::span(data.axes).last(data.spatial_rank)) {
    values.push_back(std::invoke(field, axis));
  }
  return values;
}

// The axes `extents`, followed by `spatial`, whose elements lie `position_stride` apart.
Desc Strided(Dims extents, Dims strides, const Dims& spatial, int64_t position_stride) {
  extents.insert(extents.end(), spatial.begin(), spatial.end());
  strides.resize(extents.size());
  for (size_t back = 1; back <= spatial.size(); ++back) {
    strides.end()[-back] = position_stride;
    position_stride *= spatial.end()[-back];
  }
  return {extents, kFloat, strides};
}

Desc Activations(const Data& data, int64_t channels, const Dims& spatial, Data::Layout layout) {
  return Strided({data.batch, data.groups * channels}, {layout.outer, layout.channel}, spatial,
                 layout.position);
}

// oneDNN names the result's channels first, whichever way the convolution goes.
Desc Weight(const Data& data) {
  Dims extents = {data.feature_channels, data.image_channels};
  Dims strides = {data.weight.outer, data.weight.channel};
  if (data.result == Data::kImage) {
    std::ranges::reverse(extents);
    std::ranges::reverse(strides);
  }
  if (data.groups > 1) {
    extents.insert(extents.begin(), data.groups);
    strides.insert(strides.begin(), data.feature_channels * data.weight.outer);
  }
  return Strided(extents, strides, Along(data, &Data::Axis::kernel), data.weight.position);
}

Desc AnyLayout(const Desc& desc) {
  return {desc.get_dims(), kFloat, dnnl::memory::format_tag::any};
}

Plan MakePlan(const Data& data) {
  using dnnl::algorithm, dnnl::prop_kind;
  const Desc image =
      Activations(data, data.image_channels, Along(data, &Data::Axis::image), data.image);
  const Desc features =
      Activations(data, data.feature_channels, Along(data, &Data::Axis::features), data.features);
  const Desc weight = Weight(data);
  const bool is_transposed = data.result == Data::kImage;
  const Desc& source = is_transposed ? features : image;
  const Desc& result = is_transposed ? image : features;
  const Desc bias = data.has_bias ? Desc({result.get_dims()[1]}, kFloat, Dims{1}) : Desc();

  const Dims strides = Along(data, &Data::Axis::stride);
  const Dims gaps = Along(data, [](const Data::Axis& axis) { return axis.dilation - 1; });
  const Dims before = Along(data, &Data::Axis::padding);
  const Dims after = Along(data, &Data::Axis::EndPadding);
  // Channels-last activations are used where they lie.
  const bool in_place = data.image.channel == 1 && data.features.channel == 1;
  const Desc from = in_place ? source : AnyLayout(source);
  const Desc to = in_place ? result : AnyLayout(result);
  const auto forward = [&](prop_kind purpose) {
    return dnnl::convolution_forward::primitive_desc(
        Engine(), purpose, algorithm::convolution_direct, from, AnyLayout(weight), bias, to,
        strides, gaps, before, after, Plan::Attributes());
  };

  if (data.result == Data::kWeight) {
    return {
        dnnl::convolution_backward_weights::primitive_desc(
            Engine(), algorithm::convolution_direct, from, AnyLayout(weight), to, strides, gaps,
            before, after, forward(prop_kind::forward_training), Plan::Attributes()),
        {{DNNL_ARG_SRC, image}, {DNNL_ARG_DIFF_DST, features}, {DNNL_ARG_DIFF_WEIGHTS, weight}}};
  }
  const std::vector<Plan::Argument> arguments = {{DNNL_ARG_SRC, source},
                                                 {DNNL_ARG_WEIGHTS, weight},
                                                 {DNNL_ARG_BIAS, bias},
                                                 {DNNL_ARG_DST, result}};
  if (!is_transposed) return {forward(prop_kind::forward_inference), arguments};
  return {dnnl::deconvolution_forward::primitive_desc(
              Engine(), prop_kind::forward_inference, algorithm::deconvolution_direct, from,
              AnyLayout(weight), bias, to, strides, gaps, before, after, Plan::Attributes()),
          arguments};
}

std::shared_ptr<const Plan> PlanFor(const Data& data) {
  return host::onednn::CachedPlan({reinterpret_cast<const char*>(&data), sizeof(data)},
                                  [&] { return MakePlan(data); });
}

int64_t WorkspaceBytes(const Kernel&, const Tiling& tiling) {
  return PlanFor(tiling.As<Data>())->workspace_bytes();
}

void RunBlock(const KernelCall& call, int64_t) {
  const auto& data = call.tiling->As<Data>();
  std::vector<void*> addresses;
  for (const Operand& operand : call.operands) addresses.push_back(operand.address);
  if (data.result == Data::kWeight) addresses.erase(addresses.end() - 2);  // Only a pattern.
  PlanFor(data)->Run(addresses, {static_cast<std::byte*>(call.workspace),
                                 static_cast<size_t>(call.tiling->workspace_bytes)});
}

OPWRIGHT_AT_LOAD([] {
  for (const char* op : {"Convolution", "ConvolutionWeightGrad"}) {
    for (const DataType dtype : {DataType::kFloat16, DataType::kBFloat16, DataType::kFloat32}) {
      host::RegisterKernel<RunBlock>(op, dtype,
                                     {.key = kConvolutionDirect,
                                      .operand_type = DataType::kFloat32,
                                      .needs_casts = true,
                                      .workspace_bytes = WorkspaceBytes});
    }
  }
}());

}  // namespace
}  // namespace opwright::ops
