#include "server/store/job_file.h"

#include "ingress/storage/log_records.h"

namespace penstock::storage {

void Fields(auto& io, RowTotals& it) { io(it.input, it.skipped, it.late, it.withheld, it.output); }
void Fields(auto& io, engine::JobSnapshot::Operator& it) {
  io(it.watermark, it.withheld_through, it.joint_flushes);
}
void Fields(auto& io, engine::JobSnapshot::Pipeline& it) { io(it.progress, it.joined_flush); }
void Fields(auto& io, engine::JobSnapshot& it) { io(it.operators, it.pipelines, it.inputs, it.rows); }
void Fields(auto& io, server::SavedJob::Ending& it) { io(it.state, it.error, it.hint, it.cut_short); }
void Fields(auto& io, server::SavedJob& it) {
  io(it.name, it.started_at, it.insert, it.since, it.snapshot, it.has_state, it.ending);
}

}  // namespace penstock::storage

namespace penstock::server {
namespace {

bool IsSealAt(const storage::FrameFile& file, uint64_t offset) try {
  return file.FrameAt(offset).is_seal();
} catch (const storage::Damage&) {
  return false;
}

}  // namespace

JobFileWriter::JobFileWriter(Disk& disk, const std::filesystem::path& path, const Checkpoint& checkpoint)
    : file_(storage::StoredFile::Create(disk, path)) {
  storage::FrameBatch batch(storage::FileKind::kJob);
  batch.Add(storage::Pack(PackDefinition(*checkpoint.statement), checkpoint.jobs, checkpoint.is_replayable,
                          checkpoint.sink_mark));
  file_.Append(batch.pieces());
}

void JobFileWriter::AddState(size_t job, size_t operator_index, std::string_view bundle) {
  if (failure_) return;
  try {
    storage::FrameBatch batch(file_.size());
    batch.Add(storage::Pack(job, operator_index), bundle);
    file_.Append(batch.pieces());
  } catch (const std::exception&) {
    failure_ = CurrentError();
  }
}

void JobFileWriter::Commit(bool is_at_rest) {
  if (failure_) throw Error(*failure_);
  storage::FrameBatch batch(file_.size());
  batch.Seal();
  if (is_at_rest) batch.Seal();
  file_.Append(batch.pieces());
  file_.Commit();
}

JobFile::JobFile(Disk& disk, const std::filesystem::path& path)
    : disk_(disk), file_(path, storage::FileKind::kJob) {
  const storage::Frame frame = file_.FrameAt(storage::FrameFile::kFirstFrame);
  std::string statement;
  file_.Unpack(frame, statement, checkpoint_.jobs, checkpoint_.is_replayable, checkpoint_.sink_mark);
  try {
    checkpoint_.statement = UnpackDefinition(statement);
  } catch (const Error& error) {
    throw storage::Damage(path, frame.offset, error.what());
  }
  state_offset_ = frame.end();
  const uint64_t last = file_.size() - storage::Frame::kSealBytes;
  if (last > state_offset_ && IsSealAt(file_, last - storage::Frame::kSealBytes) && IsSealAt(file_, last))
    rest_seal_offset_ = last;
}

void JobFile::Amend(Checkpoint checkpoint) {
  JobFileWriter amended(disk_, path(), checkpoint);
  for (size_t job = 0; job < checkpoint.jobs.size(); ++job)
    ReadState(job, [&](size_t operator_index, std::string_view bundle) {
      amended.AddState(job, operator_index, bundle);
    });
  amended.Commit(is_at_rest());
  if (is_at_rest()) rest_seal_offset_ = amended.bytes() - storage::Frame::kSealBytes;
  checkpoint_ = std::move(checkpoint);
}

void JobFile::EndRest() {
  if (is_at_rest()) storage::StoredFile::Reopen(disk_, path(), *rest_seal_offset_).Sync();
  rest_seal_offset_.reset();
}

void JobFile::ReadState(std::optional<size_t> job, const engine::StateVisitor& visit) const {
  for (storage::Frame frame = file_.FrameAt(state_offset_); !frame.is_seal();
       frame = file_.FrameAt(frame.end())) {
    size_t owner = 0;
    size_t operator_index = 0;
    file_.Unpack(frame, owner, operator_index);
    if (!job) file_.Read(frame.body);
    if (job == owner) visit(operator_index, file_.Read(frame.body));
  }
}

}  // namespace penstock::server
