#include "backends/cpu/kernels/table.h"

namespace actuon::cpu {

constinit const Kernels kPortableKernels = make_kernels("CPU, portable kernels");

}  // namespace actuon::cpu
