#include "server/script/recover.h"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <map>
#include <thread>
#include <utility>

#include "dsl/parser.h"
#include "server/script/binding.h"
#include "server/script/resume_jobs.h"
#include "server/script/scope.h"

namespace penstock::server {
namespace {

dsl::Statement ParseStored(const Definition& definition) {
  std::vector<dsl::Statement> statements = dsl::ParseScript(definition.statement);
  if (statements.size() != 1) throw Error("it does not hold one statement");
  return std::move(statements[0]);
}

// Makes each table and view once, however many definitions hold it.
class Rebuilder {
 public:
  explicit Rebuilder(Instance& instance) : instance_(instance) {}

  const Catalog::Entry& EntryOf(const DefinitionPtr& definition) {
    if (const auto known = entries_.find(definition->id); known != entries_.end()) return known->second;
    const dsl::Statement statement = ParseStored(*definition);
    if (const auto* view = std::get_if<dsl::CreateView>(&statement.body)) {
      Catalog::Entry entry = DefineView(*view, definition->options, NamesOf(*definition));
      entry.origin = definition;
      return entries_[definition->id] = std::move(entry);
    }
    Catalog::Entry entry =
        DefineTable(std::get<dsl::CreateTable>(statement.body), definition, instance_, true);
    tables_[entry.table->definition] = entry.table;
    return entries_[definition->id] = std::move(entry);
  }

  std::vector<PlannedJob> PlanRunning(const Checkpoint& checkpoint) {
    std::vector<PlannedJob> planned;
    for (const SavedJob& saved : checkpoint.jobs) {
      if (!saved.ending) planned.push_back(Plan(*checkpoint.statement, saved));
    }
    return planned;
  }

  // Null unless the jobs have all ended, and their sink still holds results.
  std::shared_ptr<engine::SinkLedger> FindUndelivered(const JobFile& file) {
    const Checkpoint& checkpoint = file.checkpoint();
    const std::filesystem::path spool = DataFolder::SpoolOf(file.path());
    if (!std::ranges::all_of(checkpoint.jobs, [](const SavedJob& job) { return job.ending.has_value(); }) ||
        !std::filesystem::exists(spool))
      return nullptr;
    ingress::SinkStart start{.mark = checkpoint.sink_mark, .promises = true, .spool = spool};
    TablePtr target;
    for (const SavedJob& saved : checkpoint.jobs) {
      const PlannedJob job = Plan(*checkpoint.statement, saved);
      start.promises &= job.query.plan->result_lag_ms.has_value();
      target = job.outline.target;
      start.first_stream = job.first_stream;
    }
    return target->connector->MakeSink(start)->ledger();
  }

  // Those that only a view or a job still knows have lost their folders.
  void DropUnlistedTables() const {
    for (const auto& [definition, table] : tables_) {
      if (const auto log = table->log();
          log != nullptr && instance_.catalog().Find(table->name()).table != table)
        log->Drop();
    }
  }

 private:
  TablePtr TableOf(const planner::TablePtr& definition) const {
    const TablePtr built_in = instance_.system_tables().Find(definition->name).table;
    return built_in ? built_in : tables_.at(definition);
  }

  // As they stood when it was first carried out.
  Scope NamesOf(const Definition& definition) {
    Scope names(instance_.system_tables());
    for (const DefinitionPtr& used : definition.uses) names.shared().Put(used->name, EntryOf(used));
    return names;
  }

  static dsl::Insert InsertOf(const Definition& definition, const SavedJob& saved) {
    dsl::Statement statement = ParseStored(definition);
    auto* set = std::get_if<dsl::StatementSet>(&statement.body);
    return std::move(set != nullptr ? set->inserts.at(saved.insert) : std::get<dsl::Insert>(statement.body));
  }

  PlannedJob Plan(const Definition& definition, const SavedJob& saved) {
    const dsl::Insert insert = InsertOf(definition, saved);
    const Scope names = NamesOf(definition);
    planner::PlanSettings settings = PlanSettingsOf(definition.options, instance_);
    const auto plan = [&] {
      PlannedJob job =
          ResolveTables(planner::PlanInsert(insert, names, settings), insert.hints, definition.options,
                        [this](const planner::TablePtr& table) { return TableOf(table); });
      SettlePlan(job, definition.options);
      return job;
    };
    PlannedJob job = plan();
    if (job.inputs.size() != saved.since.size() ||
        (!saved.ending && saved.snapshot.inputs.size() != saved.since.size()))
      throw Error("its checkpoint has other inputs than its query");
    for (size_t i = 0; i < saved.since.size(); ++i) {
      if (saved.since[i] != kBeforeTime) settings.since[job.query.inputs[i]] = saved.since[i];
    }
    if (!settings.since.empty()) job = plan();
    for (size_t i = 0; i < saved.since.size(); ++i) {
      job.inputs[i].since = saved.since[i];
      job.inputs[i].startup = {};  // One that starts afresh does not go through its history again.
    }
    job.outline.name = saved.name;
    job.outline.started_at = saved.started_at;
    return job;
  }

  Instance& instance_;
  std::map<uint64_t, Catalog::Entry> entries_;
  std::map<planner::TablePtr, TablePtr> tables_;
};

// Names the file at fault, unless the error does.
template <typename Action>
auto FromStored(const std::filesystem::path& path, const Action& action) {
  try {
    return action();
  } catch (const std::exception&) {
    Error error = CurrentError();
    if (std::string_view(error.what()).find(path.string()) != std::string_view::npos) throw std::move(error);
    throw Error("cannot restore " + path.string() + ": " + error.what(), error.hint());
  }
}

// The jobs that go on come last, so that each keeps its name from any that had it before.
void ListRestored(std::vector<JobPtr> jobs, Instance& instance) {
  std::ranges::sort(jobs, {}, [](const JobPtr& job) {
    return std::pair(!job->released() || job->dormant(), job->started_at());
  });
  for (const JobPtr& job : jobs) {
    instance.AddJob(job);
    if (!job->released()) {
      instance.Log(Severity::kInfo, fmt::format("job {} goes on", Quoted(job->name())));
    } else if (const std::optional<Error> error = job->Status()->error; error && job->dormant()) {
      instance.Log(Severity::kWarning,
                   fmt::format("job {} cannot go on: {}", Quoted(job->name()), error->what()));
    }
  }
}

void AwaitReplays(const std::vector<JobPtr>& jobs) {
  using namespace std::chrono_literals;
  constexpr auto kPatience = 2s;
  uint64_t rows = 0;
  for (Instant moved_at = Clock::System().Now(); Clock::System().Now() - moved_at < kPatience;) {
    bool any_replays = false;
    uint64_t rows_now = 0;
    for (const JobPtr& job : jobs) {
      if (!job->holds_up_producers()) continue;
      any_replays = true;
      const RowTotals totals = job->Status()->counters.totals();
      rows_now += totals.input + totals.output;
    }
    if (!any_replays) return;
    if (std::exchange(rows, rows_now) != rows_now) moved_at = Clock::System().Now();
    std::this_thread::sleep_for(2ms);
  }
}

}  // namespace

void Recover(Instance& instance) {
  const DataFolder& store = *instance.config().store;
  Rebuilder rebuilder(instance);
  for (const DefinitionPtr& definition : store.LoadDefinitions()) {
    const Catalog::Entry entry =
        FromStored(store.FolderOf(*definition), [&] { return rebuilder.EntryOf(definition); });
    instance.catalog().Put(definition->name, entry);
    if (entry.table == nullptr || entry.table->log() == nullptr) continue;
    if (const std::optional<std::string>& notice = entry.table->log()->recovered().notice)
      instance.Log(Severity::kWarning, *notice);
  }
  // Nothing is changed until all have been read.
  std::deque<std::pair<std::unique_ptr<JobFile>, std::vector<PlannedJob>>> files;
  for (const std::filesystem::path& path : store.ListJobFiles()) {
    auto file = std::make_unique<JobFile>(store.disk(), path);
    std::vector<PlannedJob> planned =
        FromStored(path, [&] { return rebuilder.PlanRunning(file->checkpoint()); });
    files.emplace_back(std::move(file), std::move(planned));
  }
  rebuilder.DropUnlistedTables();
  for (const auto& [file, planned] : files) FollowCutLogs(*file, planned, instance);
  // Those that keep late rows have to be there for the others' replays.
  std::ranges::stable_partition(files, [](const auto& file) {
    return std::ranges::any_of(file.second, [](const PlannedJob& job) { return job.outline.reads_losses(); });
  });
  std::vector<JobPtr> jobs;
  for (; !files.empty(); files.pop_front()) {
    auto& [file, planned] = files.front();
    std::shared_ptr<engine::SinkLedger> undelivered =
        FromStored(file->path(), [&rebuilder, &stored = *file] { return rebuilder.FindUndelivered(stored); });
    std::ranges::move(ResumeTogether(planned, *file, instance, std::move(undelivered)),
                      std::back_inserter(jobs));
  }
  ListRestored(jobs, instance);
  for (const TablePtr& table : instance.catalog().Tables()) {
    if (table->intake != nullptr && table->fed->feed->is_read()) table->intake->Start();
  }
  store.log_writer()->StartTidying();
  AwaitReplays(jobs);
}

}  // namespace penstock::server
