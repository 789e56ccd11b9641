#include "tools/cli/report/actions.h"

#include "core/runtime/model.h"

namespace actuon::cli {
namespace {

Json json_of_call(const TestCall& call, std::span<const float> actual,
                  std::span<const Joint> joints) {
  std::vector<double> errors;
  for (std::size_t index = 0; index < actual.size(); ++index) {
    errors.push_back(
        normalised_error(actual[index], call.expected[index], joints[index % joints.size()]));
  }
  Json json;
  json.set("isChunk", call.kind == CallKind::PredictChunk);
  json.set("task", call.task != nullptr ? call.task : "");
  json.set("expected", std::vector<double>(call.expected.begin(), call.expected.end()));
  json.set("actual", std::vector<double>(actual.begin(), actual.end()));
  json.set("errors", errors);
  return json;
}

}  // namespace

Answers answer_test_cases(const Session& session, const compiler::BundleContents& bundle) {
  Answers answers;
  for (const TestCase& test : bundle.tests.cases) {
    for (const TestCall& call : test.calls) {
      answers.values.resize(answers.values.size() + call.expected.size());
    }
  }
  // The C API gives only the verdict.
  Policy& policy = session.slot().controller->policy();
  std::vector<float> action(bundle.signature.joints.size());
  answers.verdict = run_self_test(policy, action, answers.report, answers.values);
  return answers;
}

void add_actions(Json& json, const compiler::BundleContents& bundle, const Answers& answers) {
  std::vector<Json> joints;
  for (const Joint& joint : bundle.signature.joints) {
    Json& entry = joints.emplace_back();
    entry.set("name", joint.name);
    entry.set("unit", joint.unit);
  }
  std::span<const float> values = answers.values;
  std::size_t calls_seen = 0;
  std::vector<Json> cases;
  for (const TestCase& test : bundle.tests.cases) {
    std::vector<Json> calls;
    for (const TestCall& call : test.calls) {
      const std::size_t count = calls_seen++ < answers.report.calls ? call.expected.size() : 0;
      calls.push_back(json_of_call(call, values.first(count), bundle.signature.joints));
      values = values.subspan(count);
    }
    Json& entry = cases.emplace_back();
    entry.set("name", test.name);
    entry.set("tolerance", test.tolerance);
    entry.set("calls", calls);
  }
  json.set("joints", joints);
  json.set("cases", cases);
}

}  // namespace actuon::cli
