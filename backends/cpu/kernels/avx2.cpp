#define ACTUON_KERNELS_AVX2
#include "backends/cpu/kernels/table.h"

namespace actuon::cpu {

constinit const Kernels kAvx2Kernels = make_kernels("CPU, AVX2 kernels");

}  // namespace actuon::cpu
