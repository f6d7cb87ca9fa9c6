#include "ingress/storage/log_records.h"

namespace penstock::storage {

void Apply(const Record& record, const Extent& body, SegmentStart& end, TableState& state) {
  if (record.session && record.session->name)
    state.sessions[record.session->key].name = *record.session->name;
  if (record.session && !record.session->name) state.sessions.erase(record.session->key);
  if (!record.turn) return;

  const TurnRecord& turn = *record.turn;
  end = {turn.stamp, turn.verdict.after};
  state.producers.Apply(turn.producers, end.position.progress.watermark);
  const auto found = turn.session ? state.sessions.find(turn.session->key) : state.sessions.end();
  if (found == state.sessions.end()) return;
  SavedSession& session = found->second;
  session.accepted += turn.accepted;
  session.rejected += turn.rejected;
  session.unread += turn.unread;
  if (!turn.session->bookmark.empty()) session.bookmark = turn.session->bookmark;
  session.unfinished = turn.session->unfinished;
  if (!session.unfinished) session.sequence = turn.session->sequence;
  if (body.size != 0) session.message = body;
}

}  // namespace penstock::storage
