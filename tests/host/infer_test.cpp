#include <gtest/gtest.h>

#include <string>

#include "tests/host/tensors.h"

namespace opwright::testing {
namespace {

using namespace metadef;
using enum DataType;

constexpr Dim kUnknown = Dim::Unknown();

// Symbols that equal only themselves until they are required to.
class NamedSymbols final : public SymbolTable {
 public:
  Dim Make(std::string name) {
    names_.push_back(std::move(name));
    return Dim::Symbol(names_.size() - 1);
  }
  bool IsEqual(Dim, Dim) override { return false; }
  bool RequireEqual(Dim a, Dim b) override {
    requirements += ToString(a) + "=" + ToString(b) + ";";
    return true;
  }
  Dim Apply(DimOp op, Dim a, Dim b) override {
    return Make("(" + ToString(a) + "+-*/"[static_cast<int>(op)] + ToString(b) + ")");
  }
  std::string ToString(Dim dim) override {
    return dim.is_symbol() ? names_[dim.symbol_id()] : std::to_string(dim.code());
  }

  std::string requirements;

 private:
  std::vector<std::string> names_;
};

struct Inferred {
  std::string shape_or_error;
  OutputDesc output;
};

Inferred Infer(const char* op, const std::vector<TensorDesc>& inputs,
               SymbolTable* symbols = nullptr) {
  OutputDesc output;
  InferContext context = {inputs, {}, {&output, 1}, DimAlgebra(symbols)};
  const Status status = FindOp(op)->Infer(context);
  return {status.ok() ? context.dims.ToString(output.shape) : status.message(), output};
}

std::string MulShape(const Shape& a, const Shape& b, SymbolTable* symbols = nullptr) {
  return Infer("Mul", {{kFloat32, a}, {kFloat32, b}}, symbols).shape_or_error;
}

TEST(Version, FollowsTheBuildSetting) {
  EXPECT_EQ(METADEF_VERSION_NUM, EXPECTED_VERSION_NUM);
  const bool expected = EXPECTED_VERSION_NUM >= 90200000;
  EXPECT_FALSE(FindOp("Mul")->supports_pcie_through());
  EXPECT_EQ(FindOp("Select")->supports_pcie_through(), expected);
  EXPECT_EQ([](auto* op) { return requires { op->SetSupportPcieThrough(); }; }((OpDef*)nullptr),
            expected);
  EXPECT_EQ([](auto* context) { return requires { context->GetPcieThroughFlag(); }; }(
                (TilingContext*)nullptr),
            expected);
}

TEST(InferShape, Broadcasts) {
  EXPECT_EQ(MulShape({4, 1, 3}, {5, 1}), "[4, 5, 3]");
  EXPECT_EQ(MulShape({}, {}), "[]");
  EXPECT_EQ(MulShape({0, 1}, {1, 7}), "[0, 7]");
}

TEST(InferShape, ErrorNamesBothShapes) {
  EXPECT_EQ(MulShape({2, 3}, {4}), "shapes [2, 3] and [4] do not broadcast");
  EXPECT_EQ(MulShape({0}, {2}), "shapes [0] and [2] do not broadcast");
  const Shape condition = {1}, x = {2, 3}, y = {5, 1};
  EXPECT_EQ(Infer("Select", {{kBool, condition}, {kInt8, x}, {kInt8, y}}).shape_or_error,
            "shapes [2, 3] and [5, 1] do not broadcast");
}

TEST(InferShape, UnknownDimsAndRank) {
  EXPECT_EQ(MulShape({kUnknown, 1, kUnknown, 4}, {3, kUnknown, kUnknown, kUnknown}),
            "[3, ?, ?, 4]");
  EXPECT_EQ(MulShape(Shape::UnknownRank(), {3}), "[...]");
  const Shape unknown = Shape::UnknownRank(), x = {2}, y = {3};
  EXPECT_EQ(Infer("Select", {{kBool, unknown}, {kInt8, x}, {kInt8, y}}).shape_or_error,
            "shapes [2] and [3] do not broadcast");
}

TEST(InferShape, SymbolicDims) {
  NamedSymbols symbols;
  const Dim n = symbols.Make("n"), m = symbols.Make("m");
  EXPECT_EQ(MulShape({n, 1, n}, {1, m, n}, &symbols), "[n, m, n]");
  EXPECT_EQ(symbols.requirements, "");
  EXPECT_EQ(MulShape({n, m}, {8, n}, &symbols), "[8, m]");
  EXPECT_EQ(symbols.requirements, "m=n;n=8;");
}

TEST(DimAlgebra, ComputesOnEveryKind) {
  NamedSymbols symbols;
  const DimAlgebra dims(&symbols);
  const auto rule = [&](Dim size) {
    return dims.ToString(
        Shape{dims.Multiply(dims.Add(dims.FloorDivide(dims.Subtract(size, 3), 2), 1), 5)});
  };
  EXPECT_EQ(rule(10), "[20]");
  EXPECT_EQ(rule(kUnknown), "[?]");
  EXPECT_EQ(rule(symbols.Make("n")), "[((((n-3)/2)+1)*5)]");
  EXPECT_THROW(rule(2), std::domain_error);
  EXPECT_THROW(dims.FloorDivide(2, 0), std::domain_error);
}

TEST(InferDataType, RanksTensorsAboveZeroDimAboveNumbers) {
  const Shape vector = {3};
  const auto type = [](TensorDesc a, TensorDesc b) { return Infer("Mul", {a, b}).output.dtype; };
  EXPECT_EQ(type({kUInt8, vector}, {kInt8, vector}), kInt16);
  EXPECT_EQ(type({kFloat16, vector}, {kFloat64}), kFloat16);
  EXPECT_EQ(type({kInt8, vector}, {kFloat64}), kFloat64);
  EXPECT_EQ(type({kInt8, vector}, {.dtype = kFloat64, .is_number = true}), kFloat32);
  EXPECT_EQ(Infer("Select", {{kInt64}, {kBool}, {kBool}}).shape_or_error,
            "the condition must be bool, not int64");
}

TEST(InferLayout, FollowsTheFirstInputThatTells) {
  const Tensor transposed = {{4, 5}, kFloat32, {1, 4}}, plain = {{4, 5}}, row = {{5}};
  EXPECT_EQ(Infer("Mul", {row.Desc(), transposed.Desc()}).output.layout[0], 0);
  EXPECT_EQ(Infer("Mul", {plain.Desc(), transposed.Desc()}).output.layout[0], 1);
}

}  // namespace
}  // namespace opwright::testing
