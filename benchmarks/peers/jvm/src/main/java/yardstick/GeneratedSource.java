package yardstick;

import java.io.Serializable;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.apache.flink.api.common.eventtime.Watermark;
import org.apache.flink.api.connector.source.ReaderOutput;
import org.apache.flink.api.connector.source.SourceReader;
import org.apache.flink.api.connector.source.SourceReaderContext;
import org.apache.flink.core.io.InputStatus;

/** Generates events up to a count. The readers take turns at blocks of indexes. */
final class GeneratedSource<T> extends RangeSource<T> {
  interface Generator<T> extends Serializable {
    T at(long index);
  }

  private static final int BLOCK = 1_000;
  private static final int BLOCKS_PER_WATERMARK = 10;

  private final long events;
  private final Generator<T> generator;

  GeneratedSource(long events, Generator<T> generator) {
    this.generator = generator;
    this.events = events;
  }

  @Override
  List<Range> ranges(int parallelism) {
    return IntStream.range(0, parallelism).mapToObj(id -> new Range(id, (long) id * BLOCK, events)).toList();
  }

  @Override
  public SourceReader<T, Range> createReader(SourceReaderContext context) {
    long stride = (long) BLOCK * context.currentParallelism();
    return new SourceReader<>() {
      private final CompletableFuture<Void> assigned = new CompletableFuture<>();
      private Range range;
      private long blocks;

      @Override
      public InputStatus pollNext(ReaderOutput<T> out) {
        if (range == null) {
          return InputStatus.NOTHING_AVAILABLE;
        }
        if (range.next() >= range.end()) {
          return InputStatus.END_OF_INPUT;
        }
        long stop = Math.min(range.next() + BLOCK, range.end());
        Meter.read((int) (stop - range.next()));
        for (long i = range.next(); i < stop; i++) {
          out.collect(generator.at(i), Event.timeOf(i));
        }
        range = new Range(range.id(), range.next() + stride, range.end());
        if (++blocks % BLOCKS_PER_WATERMARK == 0) {
          // Minus 2, not 1: a bid exactly one gap after a session's last must still find it open.
          out.emitWatermark(new Watermark(Event.timeOf(range.next()) - 2));
        }
        return InputStatus.MORE_AVAILABLE;
      }

      @Override
      public void addSplits(List<Range> ranges) {
        range = ranges.get(0);
        assigned.complete(null);
      }

      @Override
      public List<Range> snapshotState(long checkpoint) {
        return range == null ? List.of() : List.of(range);
      }

      @Override
      public CompletableFuture<Void> isAvailable() {
        return assigned;
      }

      @Override
      public void notifyNoMoreSplits() {}

      @Override
      public void start() {}

      @Override
      public void close() {}
    };
  }
}
