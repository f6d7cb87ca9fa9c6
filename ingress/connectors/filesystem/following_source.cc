#include <algorithm>
#include <tuple>
#include <utility>
#include <vector>

#include "engine/runtime/engine.h"
#include "ingress/connectors/filesystem/file_ends.h"
#include "ingress/connectors/filesystem/followed_files.h"
#include "ingress/connectors/filesystem/watermark_holds.h"

namespace penstock::ingress {
namespace {

// Looks at a path again and again, and pushes the rows that are new. The files of one look are read one at a
// time, in the order of their first new event times, while those that wait hold the watermark.
class Follower {
 public:
  Follower(const Location& path, const PathPattern& pattern, FormatPtr format, const FollowPolicy& policy,
           FollowedPlaces places, Pump& pump)
      : path_(path),
        pattern_(pattern),
        format_(std::move(format)),
        policy_(policy),
        pump_(pump),
        places_(std::move(places)),
        files_(places_),
        holds_(pump, IdleTimeout(policy), Now()) {}

  [[noreturn]] void Run() {
    // Files fall idle one by one, and each is not worth a look of its own.
    constexpr std::chrono::milliseconds kLeastPause{100};
    while (true) {
      LookOnce();
      const Instant now = Now();
      Instant next = now + std::min<std::chrono::milliseconds>(policy_.interval, kForEver);
      for (const std::optional<Instant>& due : {holds_.NextRelease(), next_rest_at_}) {
        if (due) next = std::min(next, std::max(*due, now + kLeastPause));
      }
      pump_.SleepUntil(next);
    }
  }

 private:
  static constexpr std::chrono::years kForEver{100};

  static Instant Now() { return std::chrono::steady_clock::now(); }

  static std::optional<Instant::duration> IdleTimeout(const FollowPolicy& policy) {
    if (!policy.idle_timeout) return std::nullopt;
    if (policy.idle_timeout->count() == 0 || *policy.idle_timeout > kForEver) return kForEver;
    return *policy.idle_timeout;
  }

  // When a file counts as finished, unless it changes first. One that came whole is unlikely to.
  Instant IdleAt(const FollowedFile& file) const {
    constexpr std::chrono::seconds kIfGrown{30}, kIfUnended{5}, kIfWhole{1};
    const std::chrono::seconds usual = file.place.has_grown ? kIfGrown
                                       : file.has_rest      ? kIfUnended
                                                            : kIfWhole;
    return file.changed_at + IdleTimeout(policy_).value_or(usual);
  }

  void LookOnce() {
    looked_at_ = Now();
    next_rest_at_.reset();
    const std::chrono::milliseconds wall_time = Clock::System().WallTime();
    look_.emplace(path_, pattern_, false);
    // A log is followed to its end even if rotation has given it a name that is not wanted.
    if (!files_.AreAllIn(*look_)) look_.emplace(path_, pattern_, true);
    // After a restart, files that are yet to be found again may hold the watermark.
    if (look_->is_blind() && look_->files().empty() && !files_.empty() && !has_seen_path_) return;
    has_seen_path_ = true;

    const FollowedFiles::News news = files_.Update(*look_, looked_at_, wall_time);
    for (const std::string& name : news.vacant_names) holds_.KeepUntil(look_->PathOf(name), looked_at_);
    for (const FollowedFile* file : news.restored) {
      if (!file->place.has_held_watermark || IsDue(*file) || IdleAt(*file) <= looked_at_) continue;
      holds_.Hold(PathOf(*file), kBeforeTime);
      holds_.KeepUntil(PathOf(*file), IdleAt(*file));
    }
    ReadInTurn(news.present);
    Tidy(news.present);
    holds_.EndLook(looked_at_);
    if (places_.has_changed()) Push({}, 0);
  }

  std::string PathOf(const FollowedFile& file) const { return look_->PathOf(file.seen.name); }

  bool IsDue(const FollowedFile& file) const {
    return file.read_version != file.seen.version || (file.has_rest && IdleAt(file) <= looked_at_);
  }

  void ReadInTurn(const std::vector<FollowedFile*>& present) {
    std::vector<std::pair<EventTime, FollowedFile*>> due;
    for (FollowedFile* file : present) {
      if (IsDue(*file)) due.emplace_back(FirstNewTime(*file), file);
    }
    if (due.empty()) return;
    std::ranges::sort(due, {}, [](const auto& each) {
      const SeenFile& seen = each.second->seen;
      // The rest of a rotated log comes before its successor.
      return std::tuple<EventTime, bool, const std::string&>(each.first, each.second->place.mark.offset == 0,
                                                             seen.name);
    });
    for (const auto& [time, file] : due) {
      if (time != kBeforeTime) holds_.Hold(PathOf(*file), time);
    }
    holds_.StartReading(looked_at_);
    for (const auto& [time, file] : due) Read(*file);
  }

  // kBeforeTime if there is none, or no need to know.
  EventTime FirstNewTime(const FollowedFile& file) {
    const engine::EventTimeReader* const times = pump_.config().event_time.get();
    if (times == nullptr || (file.place.mark.offset != 0 && holds_.Has(PathOf(file)))) return kBeforeTime;
    const auto first_in = [&](TailReader::Piece& piece) {
      return FirstEventTime(piece.decode(), *times, pump_.engine().pool());
    };
    try {
      const Descriptor opened = look_->Open(file.seen);
      TailReader reader(format_, file.place.mark, pump_);
      reader.ReadUpTo(opened.get(), file.seen.size);
      while (std::optional<TailReader::Piece> piece = reader.Next()) {
        if (const EventTime time = first_in(*piece); time != kBeforeTime) return time;
      }
      std::optional<TailReader::Piece> rest = reader.TakeRest();
      return rest ? first_in(*rest) : kBeforeTime;
    } catch (const Error&) {
      return kBeforeTime;  // Read meets it too.
    }
  }

  void Read(FollowedFile& file) {
    const std::string path = PathOf(file);
    file.place.finished_version = 0;
    file.place.has_held_watermark |= holds_.Has(path);
    try {
      PushNewRows(file, path);
    } catch (const ReadInterrupted& error) {
      return NoteUnreadable(file, path, error);
    } catch (const Error& error) {
      file.has_rest = false;
      Reject(path, error.what());
    }
    file.unreadable_since.reset();
    file.was_reported_unreadable = false;
    file.read_version = file.seen.version;
    if (!file.has_rest) file.place.finished_version = file.seen.version;
    places_.Put(file.place);
    holds_.KeepUntil(path, IdleAt(file));
    if (IdleAt(file) <= looked_at_) holds_.ReleaseUnlessLast(path);
  }

  // Only as far as the look saw, so that a file that grows fast holds up no other.
  void PushNewRows(FollowedFile& file, const std::string& path) {
    std::unique_ptr<TailReader> reader = std::move(file.kept_reader);
    // One that has been written anew may be no longer than it was, so that no read would show it.
    if (reader == nullptr || file.seen.size <= file.kept_size)
      reader = std::make_unique<TailReader>(format_, file.place.mark, pump_);
    const Descriptor opened = OpenOrInterrupt(file);
    reader->ReadUpTo(opened.get(), file.seen.size);
    bool is_first = true;
    const auto push = [&](TailReader::Piece& piece) {
      const bool starts = std::exchange(is_first, false);
      // The feed numbers lines on from whichever file it had last.
      if (starts && piece.lines_before != 0) {
        Push({.producer = path,
              .decode = [lines = piece.lines_before] { return engine::Decoded{.line_count = lines}; },
              .starts_input = true},
             0);
      }
      file.place.mark = reader->mark();
      places_.Put(file.place);
      Push({.producer = path,
            .decode = std::move(piece.decode),
            .input = piece.input,
            .starts_input = piece.lines_before == 0,
            .goodbye = !holds_.Has(path) && holds_.IsAnyActive()},
           piece.bytes);
    };
    while (std::optional<TailReader::Piece> piece = reader->Next()) push(*piece);
    file.has_rest = reader->has_rest() && !EndsAtBuffer(file);
    if (file.has_rest && IdleAt(file) <= looked_at_) {
      if (std::optional<TailReader::Piece> rest = reader->TakeRest()) push(*rest);
      file.has_rest = false;
    }
    if (!reader->is_worth_keeping() || !file.place.has_grown) return;
    file.kept_reader = std::move(reader);
    file.kept_size = file.seen.size;
  }

  // A writer with a buffer stops in mid-row for as long as it has nothing more to say.
  static bool EndsAtBuffer(const FollowedFile& file) {
    constexpr uint64_t kLeastBufferBytes = 4096;
    return file.place.has_grown && file.seen.size % kLeastBufferBytes == 0;
  }

  Descriptor OpenOrInterrupt(const FollowedFile& file) const {
    try {
      return look_->Open(file.seen);
    } catch (const Error& error) {
      throw ReadInterrupted(error.what());
    }
  }

  // It is tried at every look, but must not be passed over in silence for ever.
  void NoteUnreadable(FollowedFile& file, const std::string& path, const Error& error) {
    constexpr std::chrono::minutes kPatience{1};
    file.unreadable_since = file.unreadable_since.value_or(looked_at_);
    const bool is_overdue = looked_at_ - *file.unreadable_since >= kPatience;
    holds_.KeepUntil(path, *file.unreadable_since + kPatience);
    if (is_overdue && !std::exchange(file.was_reported_unreadable, true))
      Reject(path, std::string("the file has been unreadable for a minute: ") + error.what());
  }

  void Reject(const std::string& path, const std::string& cause) {
    engine::Decoded decoded;
    decoded.Reject({.cause = cause});
    Push(
        {.producer = path, .decode = [decoded = std::move(decoded)]() mutable { return std::move(decoded); }},
        0);
  }

  // Finds when a last line is next due, and bounds the memory of the readers that are kept.
  void Tidy(const std::vector<FollowedFile*>& present) {
    constexpr size_t kMostKeptReaders = 16;
    std::vector<FollowedFile*> keepers;
    for (FollowedFile* file : present) {
      if (file->kept_reader != nullptr) keepers.push_back(file);
      if (file->has_rest && !file->unreadable_since)
        next_rest_at_ = std::min(IdleAt(*file), next_rest_at_.value_or(Instant::max()));
    }
    std::ranges::sort(keepers, std::greater(), &FollowedFile::changed_at);
    for (size_t i = kMostKeptReaders; i < keepers.size(); ++i) keepers[i]->kept_reader.reset();
  }

  void Push(engine::Delivery delivery, size_t bytes) {
    constexpr size_t kLeastBytes = 4096;
    if (places_.has_changed())
      delivery.locate = [position = places_.Pack()]() mutable { return std::move(position); };
    pump_.Push(std::move(delivery), std::max(bytes, kLeastBytes) + places_.packed_bytes());
  }

  const Location& path_;
  const PathPattern& pattern_;
  const FormatPtr format_;
  const FollowPolicy policy_;
  Pump& pump_;
  FollowedPlaces places_;
  FollowedFiles files_;
  WatermarkHolds holds_;
  std::optional<Look> look_;
  Instant looked_at_;
  bool has_seen_path_ = false;
  std::optional<Instant> next_rest_at_;
};

}  // namespace

std::unique_ptr<engine::Source> MakeFollowingSource(const Location& location, const PathPattern& pattern,
                                                    FormatPtr format, const FollowPolicy& policy,
                                                    const std::string& from) {
  return MakeThreadSource([location, pattern, format = std::move(format), policy,
                           places = FollowedPlaces(from)](Pump& pump) mutable {
    Follower(location, pattern, format, policy, std::move(places), pump).Run();
  });
}

}  // namespace penstock::ingress
