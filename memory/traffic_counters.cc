#include "memory/traffic_counters.h"

#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <fstream>
#include <optional>
#include <sstream>
#include <string>
#include <utility>

namespace penstock::memory {
namespace {

namespace fs = std::filesystem;

// Controllers whose events the kernel does not name. They are PREFIX_0, PREFIX_1 and so on.
struct KnownController {
  Tier tier;
  std::string_view prefix;
  std::string_view only_beside;  // A PMU that tells this processor from others with that prefix.
  std::array<const char*, 2> reads_and_writes;
  double bytes_per_count;
};
constexpr KnownController kKnownControllers[] = {
    // Knights Landing's DRAM and HBM, and then Xeon Max's HBM.
    {Tier::kDram, "uncore_imc", "uncore_imc_uclk_0", {"event=0x03,umask=0x01", "event=0x03,umask=0x02"}, 64},
    {Tier::kHbm, "uncore_edc_eclk", "", {"event=0x01,umask=0x01", "event=0x02,umask=0x01"}, 64},
    {Tier::kHbm, "uncore_hbm", "", {"event=0x05,umask=0xcf", "event=0x05,umask=0xf0"}, 32},
};

std::string FirstWord(const fs::path& file) {
  std::string word;
  std::ifstream(file) >> word;
  return word;
}

// Empty if it cannot be listed.
std::vector<fs::path> Entries(const fs::path& folder) {
  std::vector<fs::path> entries;
  std::error_code error;
  for (fs::directory_iterator it(folder, error); !error && it != fs::directory_iterator();
       it.increment(error))
    entries.push_back(it->path());
  std::ranges::sort(entries);
  return entries;
}

// Of a list such as 0-7,32.
std::vector<int> NumbersIn(const std::string& list) {
  constexpr int kGreatest = 1 << 16;
  std::vector<int> numbers;
  std::istringstream in(list);
  for (int first = 0; in >> first; in.ignore()) {
    int last = first;
    if (in.peek() == '-') in.ignore() >> last;
    for (int number = first; number <= std::min(last, kGreatest); ++number) numbers.push_back(number);
  }
  return numbers;
}

// Of terms such as event=0x04,umask=0x03, whose bits the PMU's format/ places. Empty if one has no place.
std::optional<uint64_t> EncodeEvent(const fs::path& pmu, const std::string& terms) {
  constexpr std::string_view kField = "config:";
  uint64_t config = 0;
  std::istringstream in(terms);
  for (std::string term; std::getline(in, term, ',');) {
    const size_t equals = term.find('=');
    uint64_t value = equals == std::string::npos ? 1 : std::strtoull(term.c_str() + equals + 1, nullptr, 0);
    const std::string format = FirstWord(pmu / "format" / term.substr(0, equals));
    if (!format.starts_with(kField)) return std::nullopt;
    for (const int bit : NumbersIn(format.substr(kField.size()))) {
      if (bit < 0 || bit > 63) return std::nullopt;
      config |= (value & 1) << bit;
      value >>= 1;
    }
    if (value != 0) return std::nullopt;
  }
  return terms.empty() ? std::nullopt : std::optional(config);
}

bool IsNumbered(const fs::path& pmu, std::string_view prefix) {
  const std::string name = pmu.filename();
  return name.starts_with(prefix) &&
         name.find_first_not_of("_0123456789", prefix.size()) == std::string::npos;
}

struct EventSpelling {
  std::string terms;
  double bytes_per_count;
};

std::vector<EventSpelling> NamedTrafficEvents(const fs::path& pmu) {
  constexpr double kCacheLineBytes = 64;
  std::vector<EventSpelling> events;
  for (const fs::path& file : Entries(pmu / "events")) {
    const std::string name = file.filename();
    const bool counts_traffic =
        name.starts_with("cas_count_") || name == "data_reads" || name == "data_writes";
    if (!counts_traffic || file.has_extension()) continue;
    double scale = 0;
    std::ifstream(file.string() + ".scale") >> scale;
    const bool in_mebibytes = scale > 0 && FirstWord(file.string() + ".unit") == "MiB";
    events.push_back({FirstWord(file), in_mebibytes ? scale * (1 << 20) : kCacheLineBytes});
  }
  return events;
}

std::vector<EventSpelling> TrafficEventsOf(const fs::path& pmu, Tier tier) {
  std::vector<EventSpelling> events;
  if (tier == Tier::kDram && IsNumbered(pmu, "uncore_imc")) events = NamedTrafficEvents(pmu);
  std::error_code ignored;
  for (const KnownController& known : kKnownControllers) {
    if (!events.empty() || known.tier != tier || !IsNumbered(pmu, known.prefix) ||
        !fs::exists(pmu.parent_path() / known.only_beside, ignored))
      continue;
    for (const char* terms : known.reads_and_writes) events.push_back({terms, known.bytes_per_count});
  }
  return events;
}

class ControllerCounter final : public TrafficCounter {
 public:
  explicit ControllerCounter(TrafficSource source) : source_(source) {}
  ControllerCounter(const ControllerCounter&) = delete;
  ~ControllerCounter() override {
    for (const OpenEvent& event : events_) close(event.descriptor);
  }

  bool Open(const PerfEvent& event) {
    // An uncore PMU refuses any exclude_ bit.
    perf_event_attr attributes{};
    attributes.size = sizeof(attributes);
    attributes.type = event.type;
    attributes.config = event.config;
    const long descriptor =
        syscall(SYS_perf_event_open, &attributes, -1, event.cpu, -1, PERF_FLAG_FD_CLOEXEC);
    if (descriptor >= 0) events_.push_back({static_cast<int>(descriptor), event.bytes_per_count});
    return descriptor >= 0;
  }

  TrafficSource source() const override { return source_; }
  uint64_t TakeBytes() override {
    double bytes = 0;
    for (OpenEvent& event : events_) {
      uint64_t count = 0;
      if (read(event.descriptor, &count, sizeof(count)) != sizeof(count)) continue;
      bytes += static_cast<double>(count - std::exchange(event.count, count)) * event.bytes_per_count;
    }
    return static_cast<uint64_t>(bytes);
  }

 private:
  struct OpenEvent {
    int descriptor;
    double bytes_per_count;
    uint64_t count = 0;
  };

  const TrafficSource source_;
  std::vector<OpenEvent> events_;
};

// Each control group counts its own tasks, with a file for each L3 cache.
class ResctrlCounter final : public TrafficCounter {
 public:
  explicit ResctrlCounter(const fs::path& mount) {
    std::vector<fs::path> groups = Entries(mount);
    groups.push_back(mount);
    for (const fs::path& group : groups) {
      for (const fs::path& cache : Entries(group / "mon_data")) files_.push_back({cache / "mbm_total_bytes"});
    }
  }

  bool HasCounted() const {
    return std::ranges::any_of(files_, [](const File& file) { return file.bytes.has_value(); });
  }

  TrafficSource source() const override { return TrafficSource::kResctrl; }
  uint64_t TakeBytes() override {
    uint64_t taken = 0;
    for (File& file : files_) {
      uint64_t bytes = 0;
      // It may hold the word Unavailable, and start again from 0 afterwards.
      if (!(std::ifstream(file.path) >> bytes)) continue;
      taken += bytes - std::min(bytes, std::exchange(file.bytes, bytes).value_or(bytes));
    }
    return taken;
  }

 private:
  struct File {
    fs::path path;
    std::optional<uint64_t> bytes;
  };

  std::vector<File> files_;
};

class EstimatingCounter final : public TrafficCounter {
 public:
  EstimatingCounter(Tier tier, const TouchedBytes& touched) : tier_(tier), touched_(touched) {}

  TrafficSource source() const override { return TrafficSource::kEstimated; }
  uint64_t TakeBytes() override {
    const uint64_t before = std::exchange(total_, touched_.total(tier_));
    return total_ - before;
  }

 private:
  const Tier tier_;
  const TouchedBytes& touched_;
  uint64_t total_ = 0;
};

}  // namespace

std::string_view NameOf(TrafficSource source) {
  return std::array{"estimated", "imc", "edc", "resctrl"}[static_cast<size_t>(source)];
}

std::vector<PerfEvent> FindControllerEvents(Tier tier, const fs::path& sysfs) {
  std::vector<PerfEvent> events;
  for (const fs::path& pmu : Entries(sysfs / "bus/event_source/devices")) {
    for (const auto& [terms, bytes_per_count] : TrafficEventsOf(pmu, tier)) {
      uint32_t type = 0;
      const std::optional<uint64_t> config = EncodeEvent(pmu, terms);
      const std::vector<int> cpus = NumbersIn(FirstWord(pmu / "cpumask"));
      // Some of the controllers would pass for all of them.
      if (!(std::ifstream(pmu / "type") >> type) || !config || cpus.empty()) return {};
      for (const int cpu : cpus) events.push_back({type, *config, cpu, bytes_per_count});
    }
  }
  return events;
}

std::unique_ptr<TrafficCounter> OpenTrafficCounter(Tier tier, HbmBackend hbm, const TouchedBytes& touched,
                                                   const fs::path& sysfs) {
  const bool real_hbm = hbm == HbmBackend::kMemkind || hbm == HbmBackend::kNuma;
  if (tier == Tier::kDram || real_hbm) {
    auto counter =
        std::make_unique<ControllerCounter>(tier == Tier::kDram ? TrafficSource::kImc : TrafficSource::kEdc);
    const std::vector<PerfEvent> events = FindControllerEvents(tier, sysfs);
    if (!events.empty() &&
        std::ranges::all_of(events, [&](const PerfEvent& event) { return counter->Open(event); }))
      return counter;
  }
  // resctrl counts what leaves the cache for either tier, so busy HBM would pass for busy DRAM.
  if (tier == Tier::kDram && !real_hbm) {
    auto counter = std::make_unique<ResctrlCounter>(sysfs / "fs/resctrl");
    counter->TakeBytes();
    if (counter->HasCounted()) return counter;
  }
  return std::make_unique<EstimatingCounter>(tier, touched);
}

}  // namespace penstock::memory
