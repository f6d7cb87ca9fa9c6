#include "server/script/check.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <functional>
#include <set>
#include <utility>

#include "engine/pipeline/pipeline.h"
#include "planner/planner.h"
#include "server/results/suggestion.h"
#include "server/script/binding.h"
#include "server/script/conflicts.h"
#include "server/script/hints.h"
#include "server/script/scope.h"
#include "server/script/split.h"

namespace penstock::server {
namespace {

namespace fs = std::filesystem;
using planner::PositionOf;

void RefuseSystemName(const dsl::Name& name) {
  if (!dsl::IsSystemName(name.text)) return;
  throw Error("names that start with \"sys.\" are kept for the tables that are built in", {},
              PositionOf(name.position));
}

// By the mark that EXPLAIN shows, so that the two cannot disagree.
bool KeepsStateForEver(const engine::Plan& plan) {
  std::vector<engine::PlanLine> lines;
  for (const auto& each : plan.operators) each->ExplainAdvance(lines);
  return std::ranges::count(lines, "Unbounded", &engine::PlanLine::primitive) != 0;
}

class Checker {
 public:
  Checker(Instance& instance, const SessionState& session)
      : instance_(instance),
        scope_(instance.system_tables(), instance.catalog(), session.temporary),
        options_(session.options),
        names_used_(session.names_used) {
    for (const JobPtr& job : instance.Jobs()) {
      job_names_.insert(job->name());
      if (job->running() || job->dormant()) running_.push_back({job->outline()});
    }
  }

  std::vector<Step> Run(std::span<const dsl::Statement> statements, size_t first) {
    for (statement_ = first; statement_ < statements.size(); ++statement_) {
      is_last_ = statement_ + 1 == statements.size();
      current_ = &statements[statement_];
      scope_.ForgetLookUps();
      try {
        RefuseStrayHints(*current_);
        std::visit([this](const auto& body) { Check(body); }, statements[statement_].body);
      } catch (...) {
        throw CurrentErrorAt(statements[statement_].position);
      }
    }
    return std::move(steps_);
  }

 private:
  using Entry = Catalog::Entry;
  using PlanMaker = std::function<planner::QueryPlan(const planner::PlanSettings&)>;

  // A job that would be running at this point of the script.
  struct RunningJob {
    JobOutline outline;
    std::optional<size_t> step;  // If the script starts it.
    size_t place_in_step = 0;
  };

  bool daemon() const { return instance_.config().daemon; }
  void Add(Step::Action action) { steps_.push_back({statement_, std::move(action)}); }
  void Notify(std::string text) { Add(step::Notice{std::move(text)}); }

  // Tables and views.

  // Of the current statement, as far as it has been bound.
  DefinitionPtr Origin(std::string name) const {
    return std::make_shared<const Definition>(
        Definition{Definition::NewId(), std::move(name), current_->text, options_, scope_.looked_up()});
  }

  Catalog& CatalogOf(bool temporary) { return temporary ? scope_.temporary() : scope_.shared(); }

  void Put(const std::string& name, Entry entry, bool temporary) {
    CatalogOf(temporary).Put(name, entry);
    Add(step::PutEntry{name, std::move(entry), temporary});
  }

  // False if IF NOT EXISTS leaves nothing to do.
  template <typename Create>
  bool MayCreate(const Create& create) {
    RefuseSystemName(create.name);
    const Entry existing = CatalogOf(create.temporary).Find(create.name.text);
    if (!existing && CatalogOf(create.temporary).size() >= Catalog::kMostEntries) {
      throw Error(fmt::format("there can be no more than {} tables and views", Catalog::kMostEntries),
                  "drop those that are no longer used", PositionOf(create.name.position));
    }
    if (!existing) return true;
    const std::string message =
        fmt::format("{} {} already exists", existing.table ? "table" : "view", Quoted(create.name.text));
    if (!create.if_not_exists)
      throw Error(message, "drop it first, or write IF NOT EXISTS", PositionOf(create.name.position));
    Notify(message + ", and stays as it is");
    return false;
  }

  void Check(const dsl::CreateTable& create) {
    Entry entry = DefineTable(create, Origin(create.name.text), instance_);
    if (MayCreate(create)) Put(create.name.text, std::move(entry), create.temporary);
  }

  void Check(const dsl::CreateView& create) {
    Entry entry = DefineView(create, options_, scope_);
    if (!MayCreate(create)) return;
    for (const planner::TablePtr& table : entry.view->tables) {
      if (daemon() && !create.temporary && !scope_.IsShared(table)) {
        throw Error(fmt::format("view {} would outlive the temporary table {}", Quoted(create.name.text),
                                Quoted(table->name)),
                    "write CREATE TEMPORARY VIEW", PositionOf(create.name.position));
      }
    }
    entry.origin = Origin(create.name.text);
    Put(create.name.text, std::move(entry), create.temporary);
  }

  void Check(const dsl::Drop& drop) {
    RefuseSystemName(drop.name);
    const std::string& name = drop.name.text;
    const Position position = PositionOf(drop.name.position);
    const Entry entry = drop.temporary ? scope_.temporary().Find(name) : scope_.Find(name);
    const char* kind = drop.kind == dsl::Drop::Kind::kTable ? "table" : "view";
    if (!entry) {
      if (drop.if_exists) return;
      throw Error(fmt::format("there is no {}{} {}", drop.temporary ? "temporary " : "", kind, Quoted(name)),
                  scope_.Find(name) ? "leave out TEMPORARY" : Suggestion(name, scope_.Names()), position);
    }
    const bool temporary = static_cast<bool>(scope_.temporary().Find(name));
    const std::string hint =
        fmt::format("write DROP {}{}", temporary ? "TEMPORARY " : "", entry.table ? "TABLE" : "VIEW");
    if ((drop.kind == dsl::Drop::Kind::kTable) != (entry.table != nullptr)) {
      const std::string message = fmt::format("{} is not a {}", Quoted(name), kind);
      if (!drop.if_exists) throw Error(message, hint, position);
      return Notify(message + ", and stays as it is");
    }
    if (temporary != drop.temporary)
      throw Error(fmt::format("{} {} is temporary", kind, Quoted(name)), hint, position);
    if (entry.table) RefuseIfUsed(entry.table, position);
    Put(name, {}, temporary);
  }

  void RefuseIfUsed(const TablePtr& table, Position position) {
    for (const RunningJob& job : running_) {
      if (job.outline.target == table || std::ranges::count(job.outline.inputs, table) != 0) {
        throw Error(
            fmt::format("table {} is in use by job {}", Quoted(table->name()), Quoted(job.outline.name)),
            StopHint(job.outline.name), position);
      }
    }
    for (const Catalog* catalog : {&scope_.temporary(), &scope_.shared()}) {
      if (const planner::ViewPtr view = catalog->FindViewOf(table->definition)) {
        throw Error(fmt::format("table {} is in use by view {}", Quoted(table->name()), Quoted(view->name)),
                    "drop the view first", position);
      }
    }
  }

  void Check(const dsl::Describe& describe) {
    const Entry entry = scope_.Find(describe.name.text);
    if (!entry) throw planner::UnknownTable(describe.name, scope_);
    Add(ListColumns(entry));
  }

  void Check(const dsl::ShowCreate& show) {
    const Entry entry = scope_.Find(show.name.text);
    if (!entry) throw planner::UnknownTable(show.name, scope_);
    if (show.view != (entry.view != nullptr)) {
      throw Error(fmt::format("{} is not a {}", Quoted(show.name.text), show.view ? "view" : "table"),
                  fmt::format("write SHOW CREATE {}", show.view ? "TABLE" : "VIEW"),
                  PositionOf(show.name.position));
    }
    Add(ListLines("result", {*entry.definition}));
  }

  void Check(const dsl::Show& show) {
    if (show.kind == dsl::Show::Kind::kJobs) return Add(step::ShowJobs{});
    const bool views_only = show.kind == dsl::Show::Kind::kViews;
    std::vector<std::string> names;
    for (const auto& [name, entry] : scope_.Entries()) {
      if (entry.view || !views_only) names.push_back(name);
    }
    Add(ListLines(views_only ? "view name" : "table name", names));
  }

  // SET and RESET.

  void Check(const dsl::Set& set) {
    if (!set.option) return Add(ListSettings(options_));
    if (std::optional<std::string> notice = CheckSetOption(*set.option)) Notify(std::move(*notice));
    options_[set.option->key.text] = set.option->value.text;
    Add(step::SetOption{set.option->key.text, set.option->value.text});
  }

  void Check(const dsl::Reset& reset) {
    if (reset.key) {
      CheckResetKey(*reset.key);
      options_.erase(reset.key->text);
      Add(step::SetOption{reset.key->text, std::nullopt});
    } else {
      options_.clear();
      Add(step::ResetOptions{});
    }
  }

  // Jobs.

  PlannedJob Plan(const dsl::Query& query) {
    return PlanFrom(current_->hints,
                    [&](const auto& settings) { return planner::PlanQuery(query, scope_, settings); });
  }
  PlannedJob Plan(const dsl::Insert& insert) {
    return PlanFrom(insert.hints,
                    [&](const auto& settings) { return planner::PlanInsert(insert, scope_, settings); });
  }

  // Where the inputs start can change the plan, and it takes a plan to know what they are.
  PlannedJob PlanFrom(const std::vector<dsl::Hint>& hints, const PlanMaker& make_plan) {
    planner::PlanSettings settings = PlanSettingsOf(options_, instance_);
    PlannedJob job = ResolveTables(PermittedPlan(make_plan, settings), hints, options_,
                                   [this](const planner::TablePtr& table) { return scope_.TableOf(table); });
    for (const PlannedInput& input : job.inputs) {
      if (input.since != kBeforeTime) settings.since[input.table->definition] = input.since;
    }
    if (!settings.since.empty()) job.query = make_plan(settings);
    for (std::string& notice : SettlePlan(job, options_)) Notify(std::move(notice));
    return job;
  }

  // Refuses a plan that could not do as the SET keys ask.
  planner::QueryPlan PermittedPlan(const PlanMaker& make_plan, const planner::PlanSettings& settings) const
      try {
    const bool batch = IsBatchMode(options_);
    planner::QueryPlan plan = make_plan(settings);
    for (const planner::TablePtr& input : plan.inputs) {
      if (!batch || input->bounded || dsl::IsSystemName(input->name)) continue;
      throw Error("table " + Quoted(input->name) + " is unbounded, so it cannot be read in batch mode",
                  "SET 'execution.runtime-mode' = 'streaming'");
    }
    // Flink's batch jobs ignore the key too.
    if (!batch && ExpiresState(options_) && KeepsStateForEver(*plan.plan)) {
      throw Error(
          fmt::format("'{}' is not supported for this query, which keeps state that no watermark frees",
                      kStateTtl),
          fmt::format("RESET '{}' to keep that state for ever", kStateTtl));
    }
    return plan;
  } catch (const Error& error) {
    if (!IsBatchMode(options_) || !planner::IsAboutRetraction(error)) throw;
    throw Error(std::string("batch mode takes only the SQL that a stream could run, where ") + error.what(),
                error.hint(), error.position());
  }

  std::vector<std::string> PlanLines(const auto& subject) { return ExplainSplit(Plan(subject)); }

  std::vector<std::string> PlanLines(const dsl::StatementSet& set) {
    std::vector<std::string> lines;
    for (size_t i = 0; i < set.inserts.size(); ++i) {
      lines.push_back(fmt::format("Job {}: into table {}", i + 1, set.inserts[i].table.text));
      for (const std::string& line : PlanLines(set.inserts[i])) lines.push_back("  " + line);
    }
    return lines;
  }

  void Check(const dsl::Explain& explain) {
    Add(ListLines("plan",
                  std::visit([this](const auto& subject) { return PlanLines(subject); }, explain.subject)));
  }

  void Check(const dsl::Analyze& analyze) {
    if (const auto* job = std::get_if<dsl::Name>(&analyze.subject)) {
      RequireJob(*job);
      return Add(step::AnalyseJob{*job});
    }
    const auto& query = std::get<dsl::Query>(analyze.subject);
    PlannedJob job = Plan(query);
    for (const planner::TablePtr& input : job.query.inputs) {
      if (input->bounded) continue;
      throw Error("EXPLAIN ANALYZE runs its query to the end, and table " + Quoted(input->name) + " has none",
                  "start the job, and then write EXPLAIN ANALYZE JOB 'name'");
    }
    AddToStatement(std::move(job), false, query.position);
    StartJobsOfStatement();
    std::get<step::StartJobs>(steps_.back().action).analyses = true;
  }

  void Check(const dsl::Query& query) {
    AddToStatement(Plan(query), false, query.position);
    StartJobsOfStatement();
  }
  void Check(const dsl::Insert& insert) { CheckInserts({&insert, 1}); }
  void Check(const dsl::StatementSet& set) { CheckInserts(set.inserts); }

  void CheckInserts(std::span<const dsl::Insert> inserts) {
    for (const dsl::Insert& insert : inserts) {
      try {
        AddToStatement(Plan(insert), insert.overwrite, insert.position);
      } catch (...) {
        throw CurrentErrorAt(insert.position);
      }
    }
    StartJobsOfStatement();
  }

  void AddToStatement(PlannedJob job, bool overwrite, const dsl::Position& position) {
    if (running_.size() + starting_.size() >= Instance::kMostRunningJobs)
      throw Error(fmt::format("no more than {} jobs can run at once", Instance::kMostRunningJobs));
    job.position = position;
    job.overwrite = overwrite;
    JobOutline& outline = job.outline;
    FindPaths(outline);
    for (const TablePtr& table : outline.inputs) CheckInput(table);
    outline.name = NameJob(outline.target);
    if (outline.target) CheckTarget(job);
    if (outline.writes) written_.push_back(*outline.writes);

    job.wait = !outline.target || WaitsForInserts(options_) || (!daemon() && outline.bounded());
    if (job.wait && !outline.bounded() && !is_last_ && (daemon() || !outline.reads_losses()))
      Notify("job " + Quoted(outline.name) +
             " has no end, so the statements after it wait until it is stopped");
    job_names_.insert(outline.name);
    starting_.push_back(std::move(job));
  }

  void StartJobsOfStatement() {
    for (size_t i = 0; i < starting_.size(); ++i) {
      if (!starting_[i].wait) running_.push_back({starting_[i].outline, steps_.size(), i});
    }
    Add(step::StartJobs{Origin({}), std::exchange(starting_, {})});
  }

  void CheckInput(const TablePtr& table) {
    const std::optional<fs::path> path = table->connector->path();
    if (table->connector->takes_producers() && !daemon()) {
      throw Error("table " + Quoted(table->name()) +
                      (table->connector->name().empty() ? " has no 'connector'" : " takes partial states") +
                      ", so producers feed it, and they can reach only a daemon",
                  "read a file WITH ('connector' = 'filesystem', 'path' = '...'), or use penstockd");
    }
    if (table->connector->takes_producers() && !scope_.IsShared(table->definition)) {
      throw Error("table " + Quoted(table->name()) + " is temporary, so no producer can send it rows",
                  "leave out TEMPORARY, or give it a 'connector'");
    }
    const auto idle_timeout = SourceIdleTimeout(options_);
    if (table->fed && idle_timeout && *idle_timeout != table->fed->feed->config().idle_timeout) {
      Notify(fmt::format(
          "table {} keeps its idle timeout of {} ms, which all its jobs share; '{}' counts when a table is "
          "created",
          Quoted(table->name()), table->fed->feed->config().idle_timeout.count(), kSourceIdleTimeout));
    }
    // A script that writes a file and then reads it means to read all of it.
    std::erase_if(running_, [&](const RunningJob& job) {
      if (!job.step || !job.outline.bounded() || !Overlap(job.outline.writes, path)) return false;
      std::get<step::StartJobs>(steps_[*job.step].action).jobs[job.place_in_step].wait = true;
      return true;
    });
    if (!Overlap(written_, path)) table->connector->CheckSource();
  }

  void CheckTarget(const PlannedJob& job) const {
    const JobOutline& outline = job.outline;
    outline.target->connector->CheckSink(job.overwrite);
    if (outline.target->connector->takes_producers() && !scope_.IsShared(outline.target->definition)) {
      throw Error("table " + Quoted(outline.target->name()) + " is temporary, so no job can send it rows",
                  "leave out TEMPORARY, or chain queries with a view");
    }
    std::vector<const JobOutline*> running;
    running.reserve(running_.size());
    for (const RunningJob& other : running_) running.push_back(&other.outline);
    RefuseConflicts(job, running, starting_);
  }

  std::string NameJob(const TablePtr& target) {
    if (const auto chosen = options_.find(kPipelineName); chosen != options_.end()) {
      const std::string& name = chosen->second;
      const bool was_used = !names_used_.insert(name).second;
      const auto has_name = [&](const auto& job) { return job.outline.name == name; };
      if (std::ranges::none_of(running_, has_name) && std::ranges::none_of(starting_, has_name)) return name;
      if (was_used) return UnusedName(name);
      throw Error("a job named " + Quoted(name) + " is already running",
                  StopHint(name) + ", or SET another 'pipeline.name'");
    }
    return UnusedName(target ? "insert-into-" + target->name()
                             : fmt::format("select-{}", instance_.NextQueryNumber()));
  }

  std::string UnusedName(const std::string& stem) const {
    std::string name = stem;
    for (int number = 2; job_names_.contains(name); ++number) name = fmt::format("{}-{}", stem, number);
    return name;
  }

  void RequireJob(const dsl::Name& job) const {
    if (job_names_.contains(job.text)) return;
    throw Error("there is no job " + Quoted(job.text),
                Suggestion(job.text, {job_names_.begin(), job_names_.end()}, "SHOW JOBS lists them"),
                PositionOf(job.position));
  }

  void Check(const dsl::DescribeJob& describe) {
    RequireJob(describe.job);
    Add(describe);
  }

  void Check(const dsl::StopJob& stop) {
    RequireJob(stop.job);
    std::erase_if(running_, [&](const RunningJob& job) { return job.outline.name == stop.job.text; });
    Add(stop);
  }

  Instance& instance_;
  // Copies, as they would be at this point of the script.
  Scope scope_;
  SetOptions options_;
  std::set<std::string> names_used_;
  std::vector<RunningJob> running_;
  std::vector<PlannedJob> starting_;  // Those of the statement being checked, so far.
  std::set<std::string> job_names_;   // Of ended jobs too.
  std::vector<fs::path> written_;

  size_t statement_ = 0;
  const dsl::Statement* current_ = nullptr;
  bool is_last_ = false;
  std::vector<Step> steps_;
};

}  // namespace

std::vector<Step> CheckScript(std::span<const dsl::Statement> statements, size_t first, Instance& instance,
                              const SessionState& session) {
  return Checker(instance, session).Run(statements, first);
}

Error CurrentErrorAt(const dsl::Position& position) {
  Error error = CurrentError();
  if (error.position().line != 0) return error;
  return Error(error.what(), error.hint(), PositionOf(position));
}

}  // namespace penstock::server
