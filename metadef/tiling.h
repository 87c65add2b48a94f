// Tiling decides how a call is split, and kernels compute. It runs on every call, so it holds no
// state and allocates nothing.
#pragma once

#include <cstddef>
#include <new>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "metadef/platform.h"
#include "metadef/status.h"
#include "metadef/tensor_desc.h"
#include "version/metadef_version.h"

namespace opwright::metadef {

// One call with concrete shapes and at least one output element.
class TilingContext {
 public:
  // `operands` holds the inputs, then the outputs.
  TilingContext(const Platform& platform, std::span<const TensorDesc> operands, int input_count,
                DataType compute_type, std::span<const Attribute> attributes = {},
                CallHints hints = {})
      : platform_(platform),
        operands_(operands),
        input_count_(input_count),
        compute_type_(compute_type),
        attributes_(attributes),
        hints_(hints) {}

  const Platform& platform() const { return platform_; }
  std::span<const TensorDesc> operands() const { return operands_; }
  std::span<const TensorDesc> inputs() const { return operands_.first(input_count_); }
  std::span<const TensorDesc> outputs() const { return operands_.subspan(input_count_); }
  std::span<const Attribute> attributes() const { return attributes_; }
  DataType compute_type() const { return compute_type_; }
  const CallHints& hints() const { return hints_; }

#if METADEF_VERSION_NUM >= 90200000
  // Whether the kernel will reach some operand in host memory, across PCIe.
  bool GetPcieThroughFlag() const { return pcie_through_; }
  void SetPcieThroughFlag(bool flag) { pcie_through_ = flag; }
#endif

 private:
  const Platform& platform_;
  std::span<const TensorDesc> operands_;
  int input_count_;
  DataType compute_type_;
  std::span<const Attribute> attributes_;
  CallHints hints_;
#if METADEF_VERSION_NUM >= 90200000
  bool pcie_through_ = false;
#endif
};

// What a capable template yields.
class Tiling {
 public:
  static constexpr size_t kMaxDataBytes = 6144;

  uint64_t key = 0;  // Selects the kernel.
  int64_t block_count = 1;
  int64_t workspace_bytes = 0;

  // Starts the tiling data, uninitialized. It is copied bytewise to the kernel.
  template <class Data>
  Data& Emplace() {
    static_assert(std::is_trivially_copyable_v<Data> && sizeof(Data) <= kMaxDataBytes);
    data_bytes_ = sizeof(Data);
    return *new (data_) Data;
  }
  template <class Data>
  const Data& As() const {
    return *std::launder(reinterpret_cast<const Data*>(data_));
  }
  std::span<const std::byte> data() const { return {data_, data_bytes_}; }

 private:
  size_t data_bytes_ = 0;
  alignas(std::max_align_t) std::byte data_[kMaxDataBytes];
};

// A template's answer.
class [[nodiscard]] Verdict {
 public:
  static Verdict Capable() { return Verdict(nullptr, Status::Ok()); }
  // Passes the call to the next template. `reason` is a literal: declining is routine.
  static Verdict Decline(const char* reason) { return Verdict(reason, Status::Ok()); }
  // Stops the search: the call itself is at fault.
  static Verdict Fail(Status error) { return Verdict(nullptr, std::move(error)); }

  const char* decline_reason() const { return decline_reason_; }
  const Status& status() const { return status_; }

 private:
  Verdict(const char* reason, Status status)
      : decline_reason_(reason), status_(std::move(status)) {}

  const char* decline_reason_;
  Status status_;
};

// Tiling data with names, for `explain`.
using TilingFields = std::vector<std::pair<std::string, Attribute>>;

struct TilingTemplate {
  const char* name;
  Verdict (*tile)(const TilingContext&, Tiling&);
  TilingFields (*describe)(const Tiling&) = nullptr;
};

inline constexpr std::string_view kAnyArchitecture = "";

// One op's templates.
class TilingTemplates {
 public:
  static constexpr int kCapacity = 16;

  struct Refusal {
    const char* template_name;
    const char* reason;
  };
  struct Choice {
    const TilingTemplate* chosen = nullptr;
    InlineVector<Refusal, kCapacity> refusals;
  };

  // A lower `priority` is asked sooner. At equal priority, an architecture's own template goes
  // before one for kAnyArchitecture; any other tie throws std::logic_error.
  void Add(std::string_view architecture, int priority, const TilingTemplate& tiling_template);

  // Fills `tiling` from the first capable template.
  Status Select(const TilingContext& context, Tiling& tiling, Choice& choice) const;

 private:
  struct Entry {
    std::string architecture;
    int priority;
    TilingTemplate tiling_template;
  };
  std::vector<Entry> entries_;
};

constexpr int64_t CeilDiv(int64_t a, int64_t b) { return a <= b ? a > 0 : (a + b - 1) / b; }
constexpr int64_t RoundUp(int64_t a, int64_t multiple) { return CeilDiv(a, multiple) * multiple; }

// How many cores a job that moves `bytes` should occupy.
constexpr int64_t CoresFor(int64_t bytes, const Platform& platform) {
  if (bytes < 2 * platform.min_block_bytes) return 1;
  return std::min<int64_t>(platform.core_count, bytes / platform.min_block_bytes);
}

}  // namespace opwright::metadef
