#include <fcntl.h>

#include <algorithm>
#include <tuple>
#include <utility>
#include <vector>

#include "engine/pipeline/event_time.h"
#include "ingress/connectors/filesystem/file_ends.h"

namespace penstock::ingress {
namespace {

OpenedFile OpenForReading(const Location& location) {
  // Opening /dev/stdin anew would fail for a socket and rewind a file.
  const std::optional<int> standard = location.StandardStream();
  auto owner =
      std::make_shared<const Descriptor>(standard ? Descriptor() : location.Open(O_RDONLY | O_NONBLOCK));
  return {standard.value_or(owner->get()), owner, location.text()};
}

// Each file is a producer, but they are read one at a time, in the order of their first event times. Those
// that wait hold the watermark where their first rows would, so that no row is late for being in another
// file.
class FolderReader {
 public:
  FolderReader(const Location& folder, const PathPattern& pattern, FormatPtr format, Pump& pump)
      : folder_(folder), pattern_(pattern), format_(std::move(format)), pump_(pump) {}

  void PushFrom(const FilePlace& from) {
    std::vector<FilePlace> files = ListInTurn();
    std::erase_if(files, [&](const FilePlace& file) { return TurnOf(file) < TurnOf(from); });
    if (!from.name.empty() && (files.empty() || TurnOf(files[0]) != TurnOf(from)))
      throw Error(Quoted(folder_.Child(from.name).text()) +
                  " has changed or gone since the job began to read it");
    for (auto file = files.begin(); file != files.end(); ++file) {
      const bool is_resumed = TurnOf(*file) == TurnOf(from);
      const FilePlace& place = is_resumed ? from : *file;
      const Location location = folder_.Child(file->name);
      const auto waiting = std::find_if(
          file + 1, files.end(), [](const FilePlace& later) { return later.first_time != kBeforeTime; });
      // In this order, so that one of the two holds the watermark throughout.
      Signal({.producer = folder_.text(),
              .watermark =
                  WatermarkAt(waiting != files.end() && file->first_time == kBeforeTime ? *waiting : *file)});
      if (file != files.begin()) Signal({.producer = folder_.Child(file[-1].name).text(), .goodbye = true});
      Signal({.producer = location.text(),
              .locate = [place] { return place.Packed(); },
              .starts_input = !is_resumed,
              .watermark = WatermarkAt(*file)});
      if (waiting != files.end()) Signal({.producer = folder_.text(), .watermark = WatermarkAt(*waiting)});
      if (waiting == files.end()) Signal({.producer = folder_.text(), .goodbye = true});
      FileReader(OpenForReading(location), format_, {}, pump_).PushFrom(place);
    }
  }

 private:
  static std::tuple<EventTime, const std::string&> TurnOf(const FilePlace& file) {
    return {file.first_time, file.name};
  }

  std::vector<FilePlace> ListInTurn() const {
    std::vector<FilePlace> files;
    for (const std::string& name : folder_.ListFiles()) {
      if (!pattern_.Matches(name)) continue;
      const Location location = folder_.Child(name);
      if (location.type() != std::filesystem::file_type::regular)
        throw Error(Quoted(location.text()) + " is not a regular file",
                    "move it out of the folder, or start its name with _");
      files.push_back({.name = name});
      if (pump_.config().event_time != nullptr)
        files.back().first_time = FileReader(OpenForReading(location), format_, {}, pump_).FirstTime();
    }
    std::ranges::sort(files, {}, TurnOf);
    return files;
  }

  std::optional<EventTime> WatermarkAt(const FilePlace& file) const {
    if (file.first_time == kBeforeTime) return std::nullopt;
    // Just before, since for some operators a row at the watermark is late.
    return std::max(pump_.config().event_time->WatermarkAfter(file.first_time) - 1, kEarliestTimestamp);
  }

  void Signal(engine::Delivery delivery) const {
    constexpr size_t kCostBytes = 1024;
    pump_.Push(std::move(delivery), kCostBytes);
  }

  const Location& folder_;
  const PathPattern& pattern_;
  const FormatPtr format_;
  Pump& pump_;
};

}  // namespace

std::unique_ptr<engine::Source> MakeFileSource(const Location& location, FormatPtr format,
                                               const std::string& from, PieceLimits limits) {
  return MakeThreadSource([file = OpenForReading(location), format = std::move(format),
                           place = FilePlace::Parse(from),
                           limits](Pump& pump) { FileReader(file, format, limits, pump).PushFrom(place); });
}

std::unique_ptr<engine::Source> MakeFolderSource(const Location& location, const PathPattern& pattern,
                                                 FormatPtr format, const std::string& from) {
  return MakeThreadSource([location, pattern, format = std::move(format), place = FilePlace::Parse(from)](
                              Pump& pump) { FolderReader(location, pattern, format, pump).PushFrom(place); });
}

}  // namespace penstock::ingress
