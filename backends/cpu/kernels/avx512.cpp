#define ACTUON_KERNELS_AVX512
#include "backends/cpu/kernels/table.h"

namespace actuon::cpu {

constinit const Kernels kAvx512Kernels = make_kernels("CPU, AVX-512 kernels");

}  // namespace actuon::cpu
