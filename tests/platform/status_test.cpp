#include "platform/status.h"

#include <doctest/doctest.h>

#include <string>

namespace actuon {
namespace {

TEST_CASE("a failure gathers the places that it passes through") {
  const Status status = invalid_argument("got %d", 3).within("step %d", 7).as(Code::InvalidBundle);
  CHECK(status.code() == Code::InvalidBundle);
  CHECK(std::string(status.message()) == "step 7: got 3");
  CHECK(ok().within("step").as(Code::Io).ok());
}

TEST_CASE("a long place gives way to the cause") {
  const std::string path = std::string(2000, 'x') + "/policy.actuon";
  const std::string message = invalid_bundle("truncated").within("%s", path.c_str()).message();
  CHECK(message.size() < Status::kMessageCapacity);
  CHECK(message.ends_with(": truncated"));
}

}  // namespace
}  // namespace actuon
