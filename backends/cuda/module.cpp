#include "backends/cuda/module.h"

// The fatbin that holds the kernels, for each architecture of the build.
asm(".pushsection .rodata.actuon_cuda_fatbin, \"a\"\n"
    ".balign 16\n"
    ".globl actuon_cuda_fatbin\n"
    ".hidden actuon_cuda_fatbin\n"
    "actuon_cuda_fatbin:\n"
    ".incbin \"" ACTUON_FATBIN_PATH
    "\"\n"
    ".popsection\n");

extern "C" const unsigned char actuon_cuda_fatbin[];

namespace actuon::cuda {

Status Module::load(const Driver& driver) {
  CUmodule handle = nullptr;
  ACTUON_TRY(driver.load_module(&handle, actuon_cuda_fatbin));
  handle_ = handle;
  for (std::size_t index = 0; index < functions_.size(); ++index) {
    const char* name = kKernelNames[index];
    ACTUON_TRY(driver.get_function(&functions_[index], handle_, name).within("kernel %s", name));
  }
  return ok();
}

void Module::unload(const Driver& driver) {
  if (handle_ != nullptr) {
    driver.unload_module.unchecked(handle_);
  }
}

}  // namespace actuon::cuda
