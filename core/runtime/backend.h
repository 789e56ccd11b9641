// What a backend implements. A Backend loads a program once, as a LoadedProgram that owns the
// weights; that starts one Executor for each policy.
//
// Nothing here uses the heap. Objects live in arenas and are never destroyed: `close` releases what
// is not memory of ours. A call that fails releases whatever it had taken.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "core/memory/arena.h"
#include "core/program/program.h"
#include "platform/realtime.h"

/// The C API's opaque handle is the base of every backend.
struct actuon_backend {};
struct actuon_plan;

namespace actuon {

/// Other backends ignore these.
struct CudaSettings {
  bool tf32 = false;      ///< Whether the factors of float32 products may be rounded to TF32.
  bool libraries = true;  ///< Whether cuBLASLt and cuDNN may compute steps.
  bool overlap = true;    ///< Whether to use programmatic dependent launch, where there is any.
  std::size_t workspace_bytes = 16 << 20;  ///< The most that one step may have.
  /// The name of each step's candidate, over all methods in order. Where there is none, or it is
  /// null or empty, the fixed rules choose. Steps that are alike all follow the first of them.
  std::span<const char* const> candidates;
  /// Chooses for every step, unless it is stale. Its pointers and sizes have been checked.
  const actuon_plan* plan = nullptr;
  const char* content_id = "";  ///< The bundle's, which the plan must have.
  bool ignore_stale_plan = false;
  std::uint32_t stream_priority = 0;  ///< As `actuon_options.cuda_stream_priority`.
};

struct BackendSettings {
  int threads = 1;   ///< CPU threads for each policy, the caller's included. 1 to 256.
  int policies = 1;  ///< How many executors may be open at once.
  int device = 0;
  void* context = nullptr;  ///< The caller's CUcontext, or null for the device's primary one.
  void* stream = nullptr;   ///< The caller's CUstream, or null for one of our own per policy.
  /// Runs first on each thread that the backend starts; `index` counts from 1.
  void (*on_thread_start)(void* user, std::uint32_t index) = nullptr;
  void* user = nullptr;
  std::int64_t timeout_ns = 10'000'000'000;  ///< The limit of each wait.
  CudaSettings cuda;
  ThreadSetup workers;  ///< Shared out among the threads that are started.
};

/// Bytes that a backend takes for a program. Host figures are sums of `Arena::bytes_for`.
struct Footprint {
  std::size_t model_host = 0;    ///< What `load` takes from its arena.
  std::size_t policy_host = 0;   ///< What each `start` takes from its arena.
  std::size_t load_scratch = 0;  ///< What `load` needs beyond `Backend::scratch_bytes`.
  std::size_t pinned = 0;        ///< For the model and all its policies.
  std::size_t device = 0;        ///< Likewise.
};

/// The bytes of the constants, which arrive as a stream.
class WeightSource {
 public:
  /// Fills `destination` with the next bytes of `constant`, in one piece or several. Constants are
  /// read in ascending order; any, or the rest of any, may be skipped.
  virtual Status read(BufferId constant, std::span<std::byte> destination) = 0;

  /// Takes the source's file, if it has one, out of the page cache, and keeps it out.
  virtual void spare_page_cache() {}

 protected:
  ~WeightSource() = default;
};

/// Rows that are evenly spaced.
struct InputPlane {
  const std::byte* data = nullptr;
  std::size_t rows = 0;
  std::size_t pitch = 0;
};

/// The caller's bytes for one input buffer, which holds the rows of its planes with no padding.
struct InputRows {
  const std::byte* data = nullptr;
  std::size_t rows = 1;
  std::size_t row_bytes = 0;
  std::size_t pitch = 0;        ///< From the start of one row to the next.
  bool on_device = false;       ///< `data` is a CUDA device pointer.
  void* ready_event = nullptr;  ///< A CUevent to wait for before reading device memory, or null.
  InputPlane chroma;            ///< NV12's second plane, whose rows are as long; else empty.

  std::array<InputPlane, 2> planes() const { return {InputPlane{data, rows, pitch}, chroma}; }
  std::size_t bytes() const { return (rows + chroma.rows) * row_bytes; }
};

/// Bytes in host memory, as one row.
inline InputRows dense_rows(std::span<const std::byte> bytes) {
  return {.data = bytes.data(), .row_bytes = bytes.size(), .pitch = bytes.size()};
}

/// Packs rows that are in host memory into `destination`.
void copy_host_rows(const InputRows& rows, std::byte* destination);

/// Two readings of `monotonic_ns`.
struct TimeSpan {
  std::int64_t start_ns = 0;
  std::int64_t end_ns = 0;
};

/// One policy's buffers and means of running. One thread calls it at a time.
class Executor {
 public:
  /// Sets an input buffer, which keeps its value until it is set again; it starts as zeros. Host
  /// memory is free for reuse on return, and device memory after the next `run`. A refusal is
  /// `InvalidArgument`; after any other failure, here or below, only `close` is called.
  virtual Status write(BufferId input, const InputRows& rows) = 0;

  /// Runs a method to its end.
  virtual Status run(MethodId method) = 0;

  /// Runs a method from 1 to `most` times, and says how many. A backend for which a wait is dear
  /// runs it several times on one.
  virtual Result<std::uint32_t> run_ahead(MethodId method, std::uint32_t /*most*/) {
    ACTUON_TRY(run(method));
    return 1U;
  }

  /// An output buffer in host memory, as the last `run` that wrote to it left it.
  virtual std::span<const std::byte> read(BufferId output) const = 0;

  /// Later runs store when each step ran, by its number over all methods, until this is called
  /// with an empty span. False if the backend cannot.
  virtual bool time_steps(std::span<TimeSpan> /*spans*/) { return false; }

  /// For tools that compare step by step: runs one step of a method, on a backend whose buffers
  /// are in host memory. `host_buffer` is null on any other, and for a constant.
  virtual Status run_step(MethodId /*method*/, std::size_t /*index*/) {
    return unsupported("this backend runs only whole methods");
  }
  virtual std::byte* host_buffer(BufferId /*buffer*/) { return nullptr; }

  /// Zeroes the state buffers, as they are at the start.
  virtual Status reset() = 0;

  virtual void close() = 0;

 protected:
  ~Executor() = default;
};

/// Device memory that the driver took for itself, as far as it can be seen from outside.
struct DeviceReport {
  const char* name = "";  ///< The processor or GPU, and the kernels chosen for it.
  std::size_t driver_bytes = 0;
  const char* fallback = "";       ///< Why a library that was meant to compute a step does not.
  const char* plan_id = "";        ///< Of the plan in use.
  const char* plan_fallback = "";  ///< Why the plan that was given is not in use.
};

class NameVisitor {
 public:
  /// `name` lasts until this returns.
  virtual void visit(const char* name) = 0;

 protected:
  ~NameVisitor() = default;
};

/// Steps are numbered over all methods in order.
class LoadedProgram {
 public:
  /// Starts the executor of `slot`, which is below `settings.policies` and not in use. Different
  /// slots may start and run on different threads at once.
  virtual Result<Executor*> start(int slot, Arena& arena) const = 0;

  virtual DeviceReport report() const = 0;

  /// The candidate that computes a step, or "" on a backend that has only one way.
  virtual const char* served_by(std::size_t /*step*/) const { return ""; }

  /// Names all that could compute a step. No other call may run meanwhile.
  virtual Status visit_candidates(std::size_t /*step*/, NameVisitor& /*visitor*/) const {
    return ok();
  }

  /// After every executor's `close`.
  virtual void close() = 0;

 protected:
  ~LoadedProgram() = default;
};

/// Stateless: each is one constant-initialised object.
class Backend : public actuon_backend {
 public:
  virtual const char* name() const = 0;

  /// Success if `load` can work on this machine; otherwise `Unavailable` and the reason.
  virtual Status probe(const BackendSettings& settings) const = 0;

  /// Whether `InputRows::on_device` is accepted.
  virtual bool reads_device_memory() const { return false; }

  /// The scratch that `measure` needs.
  virtual std::size_t scratch_bytes(const Program& program) const = 0;

  /// What `load` and `start` will take. It needs no device.
  virtual Result<Footprint> measure(const Program& program, const BackendSettings& settings,
                                    Arena scratch) const = 0;

  /// `program` and what it refers to outlive the result; `settings` and `weights` do not. `scratch`
  /// has `scratch_bytes + load_scratch`, and is later reused as the policies' arenas.
  virtual Result<LoadedProgram*> load(const Program& program, const BackendSettings& settings,
                                      WeightSource& weights, Arena& arena, Arena scratch) const = 0;

 protected:
  ~Backend() = default;
};

/// The backend behind a handle from `actuon_backend_cpu()` and its like.
inline const Backend& backend_of(const actuon_backend* handle) {
  return *static_cast<const Backend*>(handle);
}

}  // namespace actuon
