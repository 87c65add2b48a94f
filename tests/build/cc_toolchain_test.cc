#include <ATen/core/Tensor.h>
#include <ATen/ops/ones.h>
#include <dlfcn.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>

namespace {

using ::testing::HasSubstr;

std::string LibraryOf(const char* symbol) {
  Dl_info info{};
  return dladdr(dlsym(RTLD_DEFAULT, symbol), &info) ? info.dli_fname : "";
}

TEST(CcToolchain, CompilesWithTheLockedCompilerAndSysroot) {
  EXPECT_STREQ(__VERSION__, "12.4.0");
  EXPECT_EQ(__GLIBC_MINOR__, 28);
  EXPECT_EQ(__cplusplus, 202002);
}

TEST(CcToolchain, RunsWithTheLockedLibraries) {
  EXPECT_THAT(LibraryOf("__cxa_demangle"), HasSubstr("opwright_Ugcc"));
  EXPECT_THAT(LibraryOf("_Unwind_Backtrace"), HasSubstr("opwright_Ugcc"));
  EXPECT_THAT(LibraryOf("GOMP_parallel"), HasSubstr("opwright_Utorch"));
}

TEST(CcToolchain, CallsTorch) { EXPECT_EQ(at::ones({2, 3}).sum().item<float>(), 6); }

}  // namespace
