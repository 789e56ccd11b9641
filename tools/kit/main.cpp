// actuon-kit: takes the weights out of a bundle, and puts seeded ones in. See docs/gpu-kit.md.
#include <cstdio>
#include <span>
#include <string_view>

#include "tools/kit/fill.h"

namespace actuon::kit {
namespace {

constexpr std::uint64_t kSeed = 0;

constexpr const char* kUsage = R"(usage: actuon-kit strip BUNDLE SKELETON
       actuon-kit fill SKELETON BUNDLE

Takes the weights out of a bundle, or puts seeded ones in.

example:
  actuon-kit strip act.actuon act.skeleton
)";

Status strip_command(const char* bundle_path, const char* skeleton_path) {
  ACTUON_ASSIGN(const compiler::BundleFile bundle, compiler::read_bundle(bundle_path));
  return write_skeleton(bundle.contents, skeleton_path);
}

Status fill_command(const char* skeleton_path, const char* bundle_path) {
  ACTUON_ASSIGN(const Skeleton skeleton, read_skeleton(skeleton_path));
  ACTUON_ASSIGN(const FillReport report, fill(skeleton, kSeed, bundle_path));
  std::printf("{\"tolerance\": %.3g, \"least_effect\": %.3g}\n", report.tolerance,
              report.least_effect);
  return ok();
}

}  // namespace
}  // namespace actuon::kit

int main(int argument_count, char** arguments) {
  for (const std::string_view word : std::span(arguments, argument_count).subspan(1)) {
    if (word == "--help" || word == "-h") {
      std::fputs(actuon::kit::kUsage, stdout);
      return 0;
    }
  }
  const std::string_view command = argument_count == 4 ? arguments[1] : "";
  if (command != "strip" && command != "fill") {
    std::fputs(actuon::kit::kUsage, stderr);
    return 2;
  }
  const auto run = command == "strip" ? actuon::kit::strip_command : actuon::kit::fill_command;
  if (const actuon::Status status = run(arguments[2], arguments[3]); !status.ok()) {
    std::fprintf(stderr, "actuon-kit: error: %s\n", status.message());
    return 1;
  }
  return 0;
}
