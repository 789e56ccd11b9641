// The backend where it cannot run. ACTUON_EXPECTED_REASON is what the build should say.

#include <doctest/doctest.h>

#include <string>

#include "actuon.h"
#include "tests/support/backend_harness.h"

namespace actuon {
namespace {

TEST_CASE("probing and loading both say why there is no CUDA") {
  testing::ProgramBuilder builder;
  builder.add_step(Copy{}, {builder.add_tensor(BufferKind::Input, {4})}, BufferKind::Output);
  const Result<Program> program = builder.build();
  REQUIRE(program.ok());
  const Backend& backend = backend_of(actuon_backend_cuda());
  const auto opened = testing::BackendHarness::open(backend, program.value(), builder.constants());
  for (const Status& status : {backend.probe({}), opened.status()}) {
    const std::string message = status.message();
    CHECK(status.code() == Code::Unavailable);
    CHECK_MESSAGE(message.find(ACTUON_EXPECTED_REASON) != std::string::npos, message);
  }
}

}  // namespace
}  // namespace actuon
