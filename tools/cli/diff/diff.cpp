// `actuon diff`: names the first step in which a backend parts from another, or from PyTorch.
#include "tools/cli/commands.h"
#include "tools/cli/diff/account.h"
#include "tools/cli/origins.h"

namespace actuon::cli {

Status diff(const Invocation& invocation, const DiffOptions& options) {
  ACTUON_ASSIGN(compiler::BundleFile file, compiler::read_bundle(invocation.bundle));
  ACTUON_TRY(read_provenance(invocation, file));
  ACTUON_ASSIGN(const compiler::Provenance provenance, provenance_of(file.contents));
  ACTUON_ASSIGN(std::vector<ListedStep> steps, list_steps(file.contents));

  const bool with_pytorch = !options.intermediates.empty();
  const Needs needs{
      .test_cases = !with_pytorch && options.episode.empty() && options.recording.empty(),
      .without_task = options.episode.empty() ? WithoutTask::Open : WithoutTask::Refuse};
  ACTUON_ASSIGN(const Session subject, Session::open(invocation, needs));
  ACTUON_TRY(check_same_bundle(subject, file.content_id));
  ACTUON_TRY(add_servers(subject, steps));

  ACTUON_ASSIGN(const Outcome outcome,
                with_pytorch ? compare_with_pytorch(options.intermediates, file,
                                                    provenance.sources.size(), subject)
                             : compare_with_backend(invocation, options, subject));
  const Account account(subject, outcome, steps, provenance);
  if (invocation.json) {
    account.print_json();
  } else {
    account.print_text();
  }
  return account.verdict();
}

}  // namespace actuon::cli
