#include "ingress/connectors/filesystem/followed_files.h"

#include <algorithm>
#include <string_view>
#include <unordered_set>
#include <utility>

namespace penstock::ingress {
namespace {

// Looks can miss a file again and again while a rotation renames one file after another.
constexpr int kLooksToForget = 20;
// Until then, a file that takes its name may be a copy of it.
constexpr int kLooksToForgetName = 2;

void NoteSight(FollowedFile& file, const SeenFile& seen, Instant now, std::chrono::milliseconds wall_time) {
  using std::chrono::milliseconds;
  constexpr milliseconds kGreatestAge = std::chrono::years(50);
  FollowedPlace& place = file.place;
  if (file.seen.name.empty()) {
    file.changed_at = now - std::clamp(wall_time - seen.modified_at, milliseconds(0), kGreatestAge);
    place.has_grown |= place.finished_version != 0 && place.finished_version != seen.version;
  } else if (file.seen.version != seen.version) {
    file.changed_at = now;
    place.has_grown |= file.seen.size != 0 && seen.size > file.seen.size;
  }
  // A log that has been rotated is as good as finished. It is read again, to store its name.
  if (const uint32_t name = ShortChecksum(seen.name); std::exchange(place.name_checksum, name) != name) {
    place.has_grown = false;
    file.read_version = 0;
  }
  file.seen = seen;
}

}  // namespace

FollowedFiles::FollowedFiles(FollowedPlaces& places) : places_(places) {
  for (const auto& [id, place] : places.by_id())
    files_[id] = {.place = place, .read_version = place.finished_version};
}

bool FollowedFiles::AreAllIn(const Look& look) const {
  std::vector<uint64_t> found;
  for (const SeenFile& seen : look.files()) {
    if (files_.contains(seen.id)) found.push_back(seen.id);
  }
  std::ranges::sort(found);
  return found.size() - std::ranges::unique(found).size() == files_.size();
}

FollowedFiles::News FollowedFiles::Update(const Look& look, Instant now,
                                          std::chrono::milliseconds wall_time) {
  const SeenById found = ChooseNames(look);
  News news;
  std::unordered_map<uint32_t, FollowedFile*> gone_by_name;
  for (auto& [id, file] : files_) {
    const auto seen = found.find(id);
    if (seen == found.end()) {
      gone_by_name[file.place.name_checksum] = &file;
      if (look.MayHaveMissed(file.seen.name)) continue;
      ++file.missed_looks;
    } else {
      file.missed_looks = 0;
      if (file.seen.name.empty()) news.restored.push_back(&file);
      if (file.seen.name == seen->second->name) continue;
    }
    if (!file.seen.name.empty()) news.vacant_names.push_back(file.seen.name);
  }

  for (const auto& [id, seen] : found) {
    const auto [entry, is_new] = files_.try_emplace(id, FollowedFile{.place = {.id = id}});
    FollowedFile& file = entry->second;
    NoteSight(file, *seen, now, wall_time);
    news.present.push_back(&file);
    const auto replaced = is_new ? gone_by_name.find(file.place.name_checksum) : gone_by_name.end();
    if (replaced == gone_by_name.end()) continue;
    // It may be a longer copy, as rsync and editors make. Its reader finds out.
    file.place.mark = replaced->second->place.mark;
    places_.Put(file.place);
    ForgetName(*replaced->second);
  }
  ForgetMissing();

  if (news.vacant_names.empty()) return news;
  std::unordered_set<std::string_view> names;
  for (const FollowedFile* file : news.present) names.insert(file->seen.name);
  std::erase_if(news.vacant_names, [&](const std::string& name) { return names.contains(name); });
  return news;
}

// A file with several names, by links, is read once, under the name that it had.
FollowedFiles::SeenById FollowedFiles::ChooseNames(const Look& look) const {
  SeenById found(look.files().size());
  for (const SeenFile& seen : look.files()) {
    const auto known = files_.find(seen.id);
    if (known == files_.end() && !seen.is_wanted) continue;
    const SeenFile*& chosen = found[seen.id];
    if (chosen == nullptr || (known != files_.end() && known->second.seen.name == seen.name)) chosen = &seen;
  }
  return found;
}

void FollowedFiles::ForgetName(FollowedFile& file) {
  if (std::exchange(file.place.name_checksum, 0) != 0) places_.Put(file.place);
  file.kept_reader.reset();
}

void FollowedFiles::ForgetMissing() {
  for (auto& [id, file] : files_) {
    if (file.missed_looks == kLooksToForgetName) ForgetName(file);
    if (file.missed_looks == kLooksToForget) places_.Forget(id);
  }
  std::erase_if(files_, [](const auto& entry) { return entry.second.missed_looks == kLooksToForget; });
}

}  // namespace penstock::ingress
