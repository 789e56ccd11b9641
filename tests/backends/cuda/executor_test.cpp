#include <cstring>
#include <thread>

#include "tests/backends/cuda/support.h"

namespace actuon::cuda {
namespace {

TEST_CASE_FIXTURE(Accumulator, "a run is one graph launch, and builds and allocates nothing") {
  const auto harness = open();
  const Counter graph_launches("graph_launches");
  const Counter kernel_nodes("kernel_nodes_run");
  const Counter calls("driver_calls");
  const Counter unchanged[] = {Counter("kernel_launches"), Counter("graphs_instantiated"),
                               Counter("device_allocations"), Counter("pinned_allocations")};
  require_ok(harness->write(frame, ones));
  CHECK(calls.change() == 0);
  CHECK(run(*harness) == weights);
  CHECK(graph_launches.change() == 1);
  CHECK(kernel_nodes.change() == 3);
  for (const Counter& counter : unchanged) {
    CHECK(counter.change() == 0);
  }
}

TEST_CASE_FIXTURE(Accumulator, "a model takes one device and one pinned allocation, as measured") {
  settings.policies = 3;
  const Counter device_allocations("device_allocations");
  const Counter device_bytes("device_bytes");
  const Counter pinned_allocations("pinned_allocations");
  const Counter pinned_bytes("pinned_bytes");
  const auto harness = open();
  CHECK(device_allocations.change() == 1);
  CHECK(pinned_allocations.change() == 1);
  CHECK(device_bytes.change() == harness->footprint().device);
  CHECK(pinned_bytes.change() == harness->footprint().pinned);
}

TEST_CASE_FIXTURE(Accumulator, "measuring makes no driver call") {
  const Counter calls("driver_calls");
  testing::GuardedBlock scratch(backend().scratch_bytes(*program));
  const Result<Footprint> footprint = backend().measure(*program, settings, scratch.arena());
  require_ok(footprint.status());
  CHECK(footprint.value().device > 0);
  CHECK(calls.change() == 0);
}

TEST_CASE("a weight larger than the pinned memory arrives whole") {
  Floats values(600'001);
  for (std::size_t index = 0; index < values.size(); ++index) {
    values[index] = static_cast<float>(index);
  }
  testing::ProgramBuilder builder;
  View sparse = builder.add_constant({600'001}, values);
  sparse.shape = {7};
  sparse.strides = {100'000};
  const View output = builder.add_step(Copy{}, {sparse}, BufferKind::Output);
  const Result<Program> program = builder.build();
  require_ok(program.status());
  const auto harness = BackendHarness::open(backend(), program.value(), builder.constants());
  require_ok(harness.status());
  CHECK(harness.value()->footprint().pinned == 1 << 20);
  require_ok(harness.value()->executor().run(0));
  CHECK(harness.value()->read(output.buffer) == Floats{0, 1e5, 2e5, 3e5, 4e5, 5e5, 6e5});
}

TEST_CASE_FIXTURE(Accumulator, "two policies share the weights, and run apart on two threads") {
  settings.policies = 2;
  const auto harness = open();
  Status statuses[2];
  const auto drive = [&](int slot, float value, int runs) {
    const Floats values(6, value);
    Executor& executor = harness->executor(slot);
    Status& status = statuses[slot];
    status = executor.write(
        frame, {reinterpret_cast<const std::byte*>(values.data()), kRows, kRowBytes, kRowBytes});
    for (int count = 0; count < runs && status.ok(); ++count) {
      status = executor.run(0);
    }
  };
  std::thread other(drive, 1, 5.0f, 20);
  drive(0, 1, 10);
  other.join();
  require_ok(statuses[0]);
  require_ok(statuses[1]);

  Floats second(6);
  std::memcpy(second.data(), harness->executor(1).read(result).data(), kRows * kRowBytes);
  CHECK(harness->read(result) == Floats{10, 20, 30, 40, 50, 60});
  CHECK(second == Floats{100, 200, 300, 400, 500, 600});
}

TEST_CASE_FIXTURE(Accumulator, "another context that is current stays so, and holds none of ours") {
  const CallersContext other(CallersContext::kOwn);
  const auto harness = open();
  CHECK(current_context() == other.handle);
  require_ok(harness->write(frame, ones));
  CHECK(run(*harness) == weights);
  CHECK(current_context() == other.handle);
  unsigned flags = 0;
  int primary_is_active = 0;
  REQUIRE_CUDA(cuDevicePrimaryCtxGetState(0, &flags, &primary_is_active));
  CHECK(primary_is_active == 1);
}

TEST_CASE_FIXTURE(Accumulator, "closing leaves the primary context to its other users") {
  const CallersContext primary(CallersContext::kPrimary);
  const DeviceFloats theirs(weights);
  open();
  Floats values(6);
  REQUIRE_CUDA(cuMemcpyDtoH(values.data(), theirs.address, kRows * kRowBytes));
  CHECK(values == weights);
}

TEST_CASE_FIXTURE(Accumulator, "the caller's context and stream are used, and outlive the model") {
  const CallersContext context(CallersContext::kOwn);
  CUstream stream = nullptr;
  REQUIRE_CUDA(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  settings.context = context.handle;
  settings.stream = stream;
  {
    const auto harness = open();
    unsigned flags = 0;
    int primary_is_active = 1;
    REQUIRE_CUDA(cuDevicePrimaryCtxGetState(0, &flags, &primary_is_active));
    CHECK(primary_is_active == 0);

    // With no event, only the stream's own order puts this copy before ours.
    const DeviceFloats pixels(Floats(6, 0));
    REQUIRE_CUDA(cuMemcpyHtoDAsync(pixels.address, ones.data(), kRows * kRowBytes, stream));
    require_ok(harness->executor().write(frame, pixels.rows()));
    CHECK(run(*harness) == weights);
  }
  REQUIRE_CUDA(cuStreamDestroy(stream));
}

TEST_CASE_FIXTURE(Accumulator, "a stream of another context is refused") {
  const CallersContext other(CallersContext::kOwn);
  CUstream stream = nullptr;
  REQUIRE_CUDA(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  settings.stream = stream;
  check_failure(try_open().status(), Code::InvalidArgument, "expected a CUDA stream of context");
  REQUIRE_CUDA(cuStreamDestroy(stream));
}

TEST_CASE_FIXTURE(Accumulator, "a device frame with a pitch stays until a host frame replaces it") {
  const CallersContext context(CallersContext::kPrimary);
  const DeviceFloats pixels({-1, 10, 10, 10, -1, -1, 20, 20, 20});
  const auto harness = open();
  require_ok(harness->write(frame, ones));
  require_ok(harness->executor().write(frame, pixels.rows(5 * sizeof(float), sizeof(float))));
  CHECK(run(*harness) == Floats{10, 20, 30, 80, 100, 120});

  REQUIRE_CUDA(cuMemsetD8(pixels.address, 0, 9 * sizeof(float)));
  REQUIRE_CUDA(cuCtxSynchronize());
  CHECK(run(*harness) == Floats{20, 40, 60, 160, 200, 240});

  require_ok(harness->executor().reset());
  require_ok(harness->write(frame, ones));
  CHECK(run(*harness) == weights);
}

TEST_CASE_FIXTURE(Accumulator, "a device frame's second plane is checked, and follows the first") {
  const CallersContext context(CallersContext::kPrimary);
  const DeviceFloats luma({10, 10, 10});
  const DeviceFloats chroma({-1, 20, 20, 20});
  const auto harness = open();
  require_ok(harness->write(frame, ones));
  InputRows rows = luma.rows();
  rows.rows = 1;
  rows.chroma = {chroma.rows(kRowBytes, 2 * sizeof(float)).data, 1, kRowBytes};
  check_failure(harness->executor().write(frame, rows), Code::InvalidArgument,
                "planes[1]: expected 12 bytes of CUDA memory");
  CHECK(run(*harness) == weights);

  require_ok(harness->executor().reset());
  rows.chroma.data -= sizeof(float);
  require_ok(harness->executor().write(frame, rows));
  CHECK(run(*harness) == Floats{10, 20, 30, 80, 100, 120});
}

TEST_CASE_FIXTURE(Accumulator, "a device frame is read only after its ready event") {
  const CallersContext context(CallersContext::kPrimary);
  const DeviceFloats pixels(Floats(6, 0));
  const auto harness = open();
  CUstream camera = nullptr;
  CUevent ready = nullptr;
  REQUIRE_CUDA(cuStreamCreate(&camera, CU_STREAM_NON_BLOCKING));
  REQUIRE_CUDA(cuEventCreate(&ready, CU_EVENT_DISABLE_TIMING));
  REQUIRE_CUDA(cuMemcpyHtoDAsync(pixels.address, ones.data(), kRows * kRowBytes, camera));
  REQUIRE_CUDA(cuEventRecord(ready, camera));

  InputRows rows = pixels.rows();
  require_ok(harness->executor().write(frame, rows));
  CHECK(run(*harness) == Floats(6, 0));
  rows.ready_event = ready;
  require_ok(harness->executor().write(frame, rows));
  CHECK(run(*harness) == weights);

  REQUIRE_CUDA(cuEventDestroy(ready));
  REQUIRE_CUDA(cuStreamDestroy(camera));
  check_failure(harness->executor().write(frame, rows), Code::InvalidArgument, "the ready event");
}

TEST_CASE_FIXTURE(Accumulator, "a bad device frame is refused, and the last input stands") {
  const CallersContext context(CallersContext::kPrimary);
  const DeviceFloats pixels(Floats(6, 7));
  const auto harness = open();
  require_ok(harness->write(frame, ones));
  const auto check_refused = [&](const InputRows& rows, const char* words) {
    check_failure(harness->executor().write(frame, rows), Code::InvalidArgument, words);
  };

  InputRows on_host = pixels.rows();
  on_host.data = reinterpret_cast<const std::byte*>(weights.data());
  check_refused(on_host, "expected a pointer to CUDA memory");
  check_refused(pixels.rows(kRowBytes + 1), "expected 25 bytes of CUDA memory");
  check_refused(pixels.rows(kRowBytes, 1), "its allocation ends after 23");
  check_refused(pixels.rows(kRowBytes - 1), "expected a pitch of 12 to");
  check_refused(pixels.rows(SIZE_MAX), "expected a pitch of 12 to");
  CHECK(run(*harness) == weights);
}

}  // namespace
}  // namespace actuon::cuda
