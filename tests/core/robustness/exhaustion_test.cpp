// Memory runs out at each point of opening in turn. The linker sends the runtime's calls for pages
// and threads through this file.
#include <pthread.h>
#include <sys/mman.h>

#include <cerrno>
#include <utility>

#include "tests/core/instructed_bundle.h"
#include "tests/core/robustness/support.h"
#include "tests/support/backend_harness.h"

namespace {

/// The request that fails, counted from now. None does if it is 0.
int requests_until_failure = 0;

bool request_fails() {
  return requests_until_failure > 0 && --requests_until_failure == 0;
}

}  // namespace

extern "C" {

decltype(mmap) __real_mmap;
decltype(pthread_create) __real_pthread_create;

void* __wrap_mmap(void* start, size_t bytes, int access, int flags, int file, off_t offset) {
  if (request_fails()) {
    errno = ENOMEM;
    return MAP_FAILED;
  }
  return __real_mmap(start, bytes, access, flags, file, offset);
}

int __wrap_pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*body)(void*),
                          void* argument) {
  return request_fails() ? EAGAIN : __real_pthread_create(thread, attributes, body, argument);
}
}

namespace actuon::testing {
namespace {

TEST_CASE("checking and measuring in any less memory than they take says so, and stays inside it") {
  for (const actuon_backend* backend : every_backend()) {
    INFO(std::string(actuon_backend_name(backend)));
    ToyFirmware firmware(Instructed().bytes());
    firmware.options.backend = backend;
    firmware.options.flags = ACTUON_KEEP_TEST_CASES;
    actuon_memory needed = ACTUON_INIT(actuon_memory);
    REQUIRE(actuon_measure(&firmware.source, &firmware.options, &needed, nullptr) == ACTUON_OK);

    // Every allocation takes whole lines, so each of them is the first to fail at some size.
    actuon_status measured = ACTUON_OUT_OF_MEMORY;
    std::size_t size = 0;
    while (measured != ACTUON_OK) {
      size += Arena::kAlignment;
      REQUIRE(size <= needed.host);
      GuardedBlock block(size);
      std::byte* const memory = block.arena().allocate_bytes(size).value().data();
      const auto is_clean = [&](actuon_status status) {
        return status == ACTUON_OK || (status == ACTUON_OUT_OF_MEMORY && firmware.said("memory"));
      };
      REQUIRE(is_clean(actuon_check(&firmware.source, memory, size, &firmware.error)));
      firmware.options.memory = memory;
      firmware.options.memory_bytes = size;
      actuon_memory again = ACTUON_INIT(actuon_memory);
      measured = actuon_measure(&firmware.source, &firmware.options, &again, &firmware.error);
      REQUIRE(is_clean(measured));
      REQUIRE(firmware.open() == ACTUON_OUT_OF_MEMORY);
      REQUIRE(firmware.model == nullptr);
      REQUIRE(block.guards_intact());
    }
    CHECK(size > 4096);
  }
}

TEST_CASE("whichever request for pages or a thread fails is reported, and a second try opens") {
  actuon_control control = ACTUON_INIT(actuon_control);
  control.asynchronous = 1;
  std::vector<actuon_status> failures;
  for (int request = 1;; ++request) {
    ToyFirmware firmware;
    firmware.options.backend = actuon_backend_cpu();
    firmware.options.threads = 3;
    firmware.options.timeout_ns = kPatienceNs;
    firmware.options.control = &control;
    requests_until_failure = request;
    actuon_status status = actuon_check(&firmware.source, nullptr, 0, &firmware.error);
    status = status != ACTUON_OK ? status : firmware.open();
    if (std::exchange(requests_until_failure, 0) != 0) {
      CHECK(status == ACTUON_OK);
      break;
    }
    failures.push_back(status);
    CHECK(firmware.said(status == ACTUON_OUT_OF_MEMORY ? "cannot map" : "cannot start a thread"));
    CHECK(firmware.policy == nullptr);
    CHECK((firmware.model == nullptr
               ? firmware.open()
               : actuon_policy_open(firmware.model, &firmware.policy, nullptr)) == ACTUON_OK);
  }
  // The pages of the check and of the measure, the pool's two threads, and the worker.
  CHECK(failures == std::vector<actuon_status>{ACTUON_OUT_OF_MEMORY, ACTUON_OUT_OF_MEMORY,
                                               ACTUON_UNAVAILABLE, ACTUON_UNAVAILABLE,
                                               ACTUON_UNAVAILABLE});
}

}  // namespace
}  // namespace actuon::testing
