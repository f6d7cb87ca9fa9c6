#include "server/script/check.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <functional>
#include <set>
#include <utility>

#include "engine/pipeline/pipeline.h"
#include "planner/planner.h"
#include "server/script/binding.h"
#include "server/script/hints.h"
#include "server/script/split.h"

namespace penstock::server {
namespace {

namespace fs = std::filesystem;
using planner::PositionOf;

// Whether they are one file, or one is a folder that holds the other.
bool Overlap(const std::optional<fs::path>& a, const std::optional<fs::path>& b) {
  if (!a || !b) return false;
  const auto [in_a, in_b] = std::mismatch(a->begin(), a->end(), b->begin(), b->end());
  std::error_code ignored;
  return in_a == a->end() || in_b == b->end() || fs::equivalent(*a, *b, ignored);
}

bool Overlap(const std::vector<fs::path>& any, const std::optional<fs::path>& path) {
  return std::ranges::any_of(any, [&](const fs::path& one) { return Overlap(std::optional(one), path); });
}

std::string StopHint(const std::string& job) {
  std::string literal;
  for (const char c : job) literal += c == '\'' ? "''" : std::string(1, c);
  return "STOP JOB '" + literal + "' first";
}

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

// Whether what one job reads of it is gone for the others.
bool IsPipe(const Table& table) {
  if (table.connector->name() != "filesystem") return false;
  const std::optional<fs::path> path = table.connector->path();
  std::error_code ignored;
  return !path || fs::is_fifo(*path, ignored) || path->filename().string().starts_with("pipe:[");
}

// The jobs of a set run side by side, even where each would otherwise be waited for.
void CheckAgainstSameSet(const JobOutline& job, bool overwrite, const step::StartJob& other) {
  const std::string target = Quoted(job.target->name());
  if (job.target == other.outline.target) {
    if (overwrite || other.overwrite)
      throw Error("the set overwrites table " + target + ", and has another INSERT into it",
                  "write INSERT INTO for both, or one INSERT OVERWRITE of their UNION ALL");
  } else if (Overlap(job.writes, other.outline.writes)) {
    throw Error(fmt::format("the set writes one file through two tables, {} and {}",
                            Quoted(other.outline.target->name()), target),
                "insert into the same table, or write to another path");
  }
  for (const auto& [reader, writer] : {std::pair(&job, &other.outline), std::pair(&other.outline, &job)}) {
    if (!Overlap(reader->reads, writer->writes)) continue;
    throw Error(
        "the set would write the file of table " + Quoted(writer->target->name()) + " while it reads it",
        "read it in a statement of its own, before or after the set");
  }
  for (const TablePtr& input : job.inputs) {
    if (std::ranges::count(other.outline.inputs, input) == 0 || !IsPipe(*input)) continue;
    throw Error("table " + Quoted(input->name()) + " is a pipe, so only one INSERT of the set can read it",
                "save it to a file first, or send it to a table with no 'connector'");
  }
}

class Checker final : private planner::Catalog {
 public:
  Checker(Instance& instance, SessionState session)
      : instance_(instance), shared_(instance.catalog()), session_(std::move(session)) {
    for (const JobPtr& job : instance.Jobs()) {
      job_names_.insert(job->name());
      if (job->running() || job->dormant()) running_.push_back({job->outline()});
    }
  }

  std::vector<Step> Run(std::span<const dsl::Statement> statements, size_t first) {
    for (statement_ = first; statement_ < statements.size(); ++statement_) {
      is_last_ = statement_ + 1 == statements.size();
      current_ = &statements[statement_];
      looked_up_.clear();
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
  using Entry = server::Catalog::Entry;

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

  server::Catalog& CatalogOf(bool temporary) { return temporary ? session_.temporary : shared_; }

  Entry Find(const std::string& name) const {
    if (dsl::IsSystemName(name)) return instance_.system_tables().Find(name);
    const Entry temporary = session_.temporary.Find(name);
    return temporary ? temporary : shared_.Find(name);
  }

  Entry LookUp(const std::string& name) const {
    Entry entry = Find(name);
    if (entry.origin && std::ranges::count(looked_up_, entry.origin) == 0) looked_up_.push_back(entry.origin);
    return entry;
  }

  // Of the current statement, as far as it has been bound.
  DefinitionPtr Origin(std::string name) const {
    return std::make_shared<const Definition>(
        Definition{Definition::NewId(), std::move(name), current_->text, session_.options, looked_up_});
  }

  std::map<std::string, Entry> VisibleEntries() const {
    std::map<std::string, Entry> entries = session_.temporary.Entries();
    entries.merge(shared_.Entries());
    return entries;
  }

  planner::TablePtr FindTable(const std::string& name) const override {
    const TablePtr table = LookUp(name).table;
    return table ? table->definition : nullptr;
  }
  planner::ViewPtr FindView(const std::string& name) const override { return LookUp(name).view; }
  std::vector<std::string> Names() const override {
    std::vector<std::string> names = SystemTables::Names();
    for (const auto& [name, entry] : VisibleEntries()) names.push_back(name);
    return names;
  }

  TablePtr FindShared(const std::string& name) const {
    return (dsl::IsSystemName(name) ? Find(name) : shared_.Find(name)).table;
  }

  bool IsShared(const planner::TablePtr& definition) const {
    const TablePtr table = FindShared(definition->name);
    return table && table->definition == definition;
  }

  TablePtr TableOf(const planner::TablePtr& definition) const {
    if (IsShared(definition)) return FindShared(definition->name);
    const TablePtr table = session_.temporary.Find(definition->name).table;
    if (table && table->definition == definition) return table;
    // Only another session's temporary view cannot keep a table from being dropped.
    throw Error("table " + Quoted(definition->name) + " was dropped after a view of it was created",
                "drop the view and create it again");
  }

  void Put(const std::string& name, Entry entry, bool temporary) {
    CatalogOf(temporary).Put(name, entry);
    Add(step::PutEntry{name, std::move(entry), temporary});
  }

  // False if IF NOT EXISTS leaves nothing to do.
  template <typename Create>
  bool MayCreate(const Create& create) {
    RefuseSystemName(create.name);
    const Entry existing = CatalogOf(create.temporary).Find(create.name.text);
    if (!existing && CatalogOf(create.temporary).size() >= server::Catalog::kMostEntries) {
      throw Error(fmt::format("there can be no more than {} tables and views", server::Catalog::kMostEntries),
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
    Entry entry = DefineView(create, session_.options, *this);
    if (!MayCreate(create)) return;
    for (const planner::TablePtr& table : entry.view->tables) {
      if (daemon() && !create.temporary && !IsShared(table)) {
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
    const Entry entry = drop.temporary ? session_.temporary.Find(name) : Find(name);
    const char* kind = drop.kind == dsl::Drop::Kind::kTable ? "table" : "view";
    if (!entry) {
      if (drop.if_exists) return;
      throw Error(fmt::format("there is no {}{} {}", drop.temporary ? "temporary " : "", kind, Quoted(name)),
                  Find(name) ? "leave out TEMPORARY" : Suggestion(name, Names()), position);
    }
    const bool temporary = static_cast<bool>(session_.temporary.Find(name));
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

  void RefuseIfUsed(const TablePtr& table, Position position) const {
    for (const RunningJob& job : running_) {
      if (job.outline.target == table || std::ranges::count(job.outline.inputs, table) != 0) {
        throw Error(
            fmt::format("table {} is in use by job {}", Quoted(table->name()), Quoted(job.outline.name)),
            StopHint(job.outline.name), position);
      }
    }
    for (const server::Catalog* catalog : {&session_.temporary, &shared_}) {
      if (const planner::ViewPtr view = catalog->FindViewOf(table->definition)) {
        throw Error(fmt::format("table {} is in use by view {}", Quoted(table->name()), Quoted(view->name)),
                    "drop the view first", position);
      }
    }
  }

  void Check(const dsl::Describe& describe) {
    const Entry entry = Find(describe.name.text);
    if (!entry) throw planner::UnknownTable(describe.name, *this);
    Add(ListColumns(entry));
  }

  void Check(const dsl::ShowCreate& show) {
    const Entry entry = Find(show.name.text);
    if (!entry) throw planner::UnknownTable(show.name, *this);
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
    for (const auto& [name, entry] : VisibleEntries()) {
      if (entry.view || !views_only) names.push_back(name);
    }
    Add(ListLines(views_only ? "view name" : "table name", names));
  }

  // SET and RESET.

  void Check(const dsl::Set& set) {
    if (!set.option) return Add(ListSettings(session_.options));
    if (std::optional<std::string> notice = CheckSetOption(*set.option)) Notify(std::move(*notice));
    session_.options[set.option->key.text] = set.option->value.text;
    Add(step::SetOption{set.option->key.text, set.option->value.text});
  }

  void Check(const dsl::Reset& reset) {
    if (reset.key) {
      CheckResetKey(*reset.key);
      session_.options.erase(reset.key->text);
      Add(step::SetOption{reset.key->text, std::nullopt});
    } else {
      session_.options.clear();
      Add(step::ResetOptions{});
    }
  }

  // Jobs.

  PlannedJob Plan(const dsl::Query& query) {
    return PlanFrom(current_->hints,
                    [&](const auto& settings) { return planner::PlanQuery(query, *this, settings); });
  }
  PlannedJob Plan(const dsl::Insert& insert) {
    return PlanFrom(insert.hints,
                    [&](const auto& settings) { return planner::PlanInsert(insert, *this, settings); });
  }

  // Where the inputs start can change the plan, and it takes a plan to know what they are.
  PlannedJob PlanFrom(const std::vector<dsl::Hint>& hints,
                      const std::function<planner::QueryPlan(const planner::PlanSettings&)>& make_plan) {
    planner::PlanSettings settings = PlanSettingsOf(session_.options, instance_);
    PlannedJob job{.batch = IsBatchMode(session_.options)};
    try {
      job.query = Permitted(make_plan(settings));
    } catch (const Error& error) {
      if (!job.batch || !planner::IsAboutRetraction(error)) throw;
      throw Error(std::string("batch mode takes only the SQL that a stream could run, where ") + error.what(),
                  error.hint(), error.position());
    }
    for (const planner::TablePtr& input : job.query.inputs) job.inputs.push_back({TableOf(input)});
    ApplyHints(hints, job.inputs);
    for (const PlannedInput& input : job.inputs) {
      if (input.since != kBeforeTime) settings.since[input.table->definition] = input.since;
    }
    if (!settings.since.empty()) job.query = make_plan(settings);
    for (std::string& notice :
         Split(job, job.query.target ? TableOf(job.query.target) : nullptr, session_.options))
      Notify(std::move(notice));
    return job;
  }

  // Refuses a plan that could not do as the SET keys ask.
  planner::QueryPlan Permitted(planner::QueryPlan plan) const {
    const bool batch = IsBatchMode(session_.options);
    for (const planner::TablePtr& input : plan.inputs) {
      if (!batch || input->bounded || dsl::IsSystemName(input->name)) continue;
      throw Error("table " + Quoted(input->name) + " is unbounded, so it cannot be read in batch mode",
                  "SET 'execution.runtime-mode' = 'streaming'");
    }
    // Flink's batch jobs ignore the key too.
    if (!batch && ExpiresState(session_.options) && KeepsStateForEver(*plan.plan)) {
      throw Error(
          fmt::format("'{}' is not supported for this query, which keeps state that no watermark frees",
                      kStateTtl),
          fmt::format("RESET '{}' to keep that state for ever", kStateTtl));
    }
    return plan;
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
    JobOutline& outline = job.outline;
    outline = OutlineOf(job.inputs, job.query.target ? TableOf(job.query.target) : nullptr);
    FindPaths(outline);
    for (const TablePtr& table : outline.inputs) CheckInput(table, table->connector->path());
    outline.name = NameJob(outline.target);
    if (job.group) outline.group = job.group->name;
    if (outline.target) CheckTarget(outline, overwrite);
    if (outline.target) CheckAgainstOtherJobs(outline);
    for (const step::StartJob& other : starting_) CheckAgainstSameSet(outline, overwrite, other);
    if (outline.writes) written_.push_back(*outline.writes);

    const bool wait =
        !outline.target || WaitsForInserts(session_.options) || (!daemon() && outline.bounded());
    if (wait && !outline.bounded() && !is_last_ && (daemon() || !outline.reads_losses()))
      Notify("job " + Quoted(outline.name) +
             " has no end, so the statements after it wait until it is stopped");
    job_names_.insert(outline.name);
    session_.NoteJobStarted();
    job.position = position;
    job.overwrite = overwrite;
    job.wait = wait;
    starting_.push_back(std::move(job));
  }

  void StartJobsOfStatement() {
    for (size_t i = 0; i < starting_.size(); ++i) {
      if (!starting_[i].wait) running_.push_back({starting_[i].outline, steps_.size(), i});
    }
    Add(step::StartJobs{Origin({}), std::exchange(starting_, {})});
  }

  void CheckInput(const TablePtr& table, const std::optional<fs::path>& path) {
    if (table->connector->takes_producers() && !daemon()) {
      throw Error("table " + Quoted(table->name()) +
                      (table->connector->name().empty() ? " has no 'connector'" : " takes partial states") +
                      ", so producers feed it, and they can reach only a daemon",
                  "read a file WITH ('connector' = 'filesystem', 'path' = '...'), or use penstockd");
    }
    if (table->connector->takes_producers() && !IsShared(table->definition)) {
      throw Error("table " + Quoted(table->name()) + " is temporary, so no producer can send it rows",
                  "leave out TEMPORARY, or give it a 'connector'");
    }
    const auto idle_timeout = SourceIdleTimeout(session_.options);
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

  void CheckTarget(const JobOutline& outline, bool overwrite) const {
    const std::string file = "the file of table " + Quoted(outline.target->name());
    outline.target->connector->CheckSink(overwrite);
    if (outline.target->connector->takes_producers() && !IsShared(outline.target->definition)) {
      throw Error("table " + Quoted(outline.target->name()) + " is temporary, so no job can send it rows",
                  "leave out TEMPORARY, or chain queries with a view");
    }
    if (Overlap(outline.reads, outline.writes))
      throw Error("the job would write " + file + " while it reads it", "write to another path");
    for (const RunningJob& job : running_) {
      const JobOutline& other = job.outline;
      const std::string hint = StopHint(other.name) + ", or write to another path";
      if (Overlap(other.writes, outline.writes))
        throw Error(fmt::format("job {} already writes {}", Quoted(other.name), file), hint);
      if (overwrite && other.bounded() && Overlap(other.reads, outline.writes))
        throw Error(fmt::format("job {} is reading {}", Quoted(other.name), file), hint);
    }
  }

  void CheckAgainstOtherJobs(const JobOutline& outline) const {
    std::vector<const JobOutline*> jobs;
    jobs.reserve(running_.size() + starting_.size());
    for (const RunningJob& job : running_) jobs.push_back(&job.outline);
    for (const step::StartJob& job : starting_) jobs.push_back(&job.outline);
    for (const JobOutline* other : jobs) {
      if (outline.group.empty() || other->group != outline.group) continue;
      throw Error(
          fmt::format("job {} is in the group {} already", Quoted(other->name), Quoted(outline.group)),
          "each job needs a 'scale-out.group' of its own; RESET it for one that runs here alone");
    }
    // Each would wait for the other to take its rows.
    std::vector<TablePtr> reached = {outline.target};
    for (size_t i = 0; i < reached.size(); ++i) {
      if (!reached[i]->connector->takes_producers()) continue;
      if (std::ranges::count(outline.inputs, reached[i]) != 0)
        throw Error("the job's results would come back to it, through table " + Quoted(reached[i]->name()));
      for (const JobOutline* other : jobs) {
        if (other->target && std::ranges::count(other->inputs, reached[i]) != 0 &&
            std::ranges::count(reached, other->target) == 0)
          reached.push_back(other->target);
      }
    }
  }

  std::string NameJob(const TablePtr& target) {
    if (const auto chosen = session_.options.find(kPipelineName); chosen != session_.options.end()) {
      const std::string& name = chosen->second;
      const auto has_name = [&](const auto& job) { return job.outline.name == name; };
      if (std::ranges::none_of(running_, has_name) && std::ranges::none_of(starting_, has_name)) return name;
      if (session_.names_used.contains(name)) return UnusedName(name);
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
  server::Catalog shared_;
  SessionState session_;
  std::vector<RunningJob> running_;
  std::vector<step::StartJob> starting_;  // Those of the statement being checked, so far.
  std::set<std::string> job_names_;       // Of ended jobs too.
  std::vector<fs::path> written_;

  size_t statement_ = 0;
  const dsl::Statement* current_ = nullptr;
  mutable std::vector<DefinitionPtr> looked_up_;  // By the current statement.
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
