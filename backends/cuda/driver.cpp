#include "backends/cuda/driver.h"

#include <algorithm>

#include "platform/shared_library.h"

namespace actuon::cuda {
namespace {

/// A cubin runs on any driver of its toolkit's major version, or of a later one.
constexpr int kOldestDriver = std::max(CUDA_VERSION / 1000 * 1000, 12020);

/// After one of these, every call in the context fails.
bool is_sticky(CUresult result) {
  // CUDA_ERROR_CONTAINED, _TENSOR_MEMORY_LEAK and _EXTERNAL_DEVICE, which older headers may lack.
  constexpr int kNewer[] = {226, 721, 911};
  return result == CUDA_ERROR_ECC_UNCORRECTABLE || result == CUDA_ERROR_ILLEGAL_ADDRESS ||
         result == CUDA_ERROR_LAUNCH_TIMEOUT || result == CUDA_ERROR_ASSERT ||
         (result >= CUDA_ERROR_HARDWARE_STACK_ERROR && result <= CUDA_ERROR_LAUNCH_FAILED) ||
         result == CUDA_ERROR_MPS_CLIENT_TERMINATED ||
         std::ranges::count(kNewer, static_cast<int>(result)) > 0;
}

template <typename Function>
Status bind(const SharedLibrary& library, const EntryName& name, Entry<Function>& entry) {
  ACTUON_ASSIGN(void* address, library.find(name.symbol));
  entry = {name, reinterpret_cast<Function>(address)};
  return ok();
}

Status bind_all(Driver& driver) {
  ACTUON_ASSIGN(const SharedLibrary library, SharedLibrary::open("libcuda.so.1"));
  ACTUON_ASSIGN(void* address, library.find("cuGetErrorName"));
  const auto get_error_name = reinterpret_cast<PFN_cuGetErrorName_v6000>(address);
#define ACTUON_BIND_ENTRY(member, symbol, Function) \
  ACTUON_TRY(bind(library, {symbol, get_error_name}, driver.member));
  ACTUON_DRIVER_ENTRIES(ACTUON_BIND_ENTRY)
#undef ACTUON_BIND_ENTRY
  static_cast<void>(
      bind(library, {"cuGraphAddDependencies_v2", get_error_name}, driver.add_typed_edges));
  static_cast<void>(
      bind(library, {"cuTensorMapEncodeTiled", get_error_name}, driver.encode_tensor_map));
  return ok();
}

}  // namespace

Status EntryName::status_of(CUresult result) const {
  if (result == CUDA_SUCCESS) {
    return ok();
  }
  const char* error = nullptr;
  if (get_error_name(result, &error) != CUDA_SUCCESS) {
    error = "an unknown error";
  }
  return {result == CUDA_ERROR_OUT_OF_MEMORY ? Code::OutOfMemory : Code::DeviceError,
          "%s failed with %s (%d)%s",
          symbol,
          error,
          static_cast<int>(result),
          is_sticky(result) ? "; the device is lost until the process restarts" : ""};
}

Status Driver::open() {
  ACTUON_TRY(bind_all(*this).within("no usable CUDA driver"));
  ACTUON_TRY(get_version(&version));
  if (version < kOldestDriver) {
    return {Code::Unavailable,    "expected a driver for CUDA %d.%d or later, got one for %d.%d",
            kOldestDriver / 1000, kOldestDriver % 1000 / 10,
            version / 1000,       version % 1000 / 10};
  }
  return init(0).within("no usable CUDA device");
}

Status Driver::add_programmatic_edge(CUgraph graph, CUgraphNode from, CUgraphNode to) const {
  // A CUgraphEdgeData: from the programmatic port, to the default one, of the programmatic type.
  static constexpr unsigned char kEdge[8] = {1, 0, 1};
#if CUDA_VERSION >= 12030
  static_assert(sizeof(CUgraphEdgeData) == sizeof kEdge &&
                kEdge[offsetof(CUgraphEdgeData, from_port)] ==
                    CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC &&
                kEdge[offsetof(CUgraphEdgeData, type)] == CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC);
#endif
  return add_typed_edges(graph, &from, &to, kEdge, 1);
}

}  // namespace actuon::cuda
