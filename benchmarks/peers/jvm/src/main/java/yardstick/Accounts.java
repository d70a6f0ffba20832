package yardstick;

import java.nio.ByteBuffer;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.PrimitiveArrayTypeInfo;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.KeyedProcessFunction;
import org.apache.flink.util.Collector;

/** Counts each key's updates in an account of 200 bytes, in RocksDB. The Go side is workloads/spilled.go. */
final class Accounts {
  private static final int SIZE = 200;
  private static final long STRIDE = 7_368_787;

  private Accounts() {}

  static void configure(Configuration c) {
    c.setString("state.backend.type", "rocksdb");
    c.setString("execution.checkpointing.incremental", "true");
    c.setString("taskmanager.memory.managed.size", "64m");
    c.setString("state.backend.rocksdb.use-bloom-filter", "true");
    c.setString("state.backend.rocksdb.memory.partitioned-index-filters", "true");
    c.setString("state.backend.rocksdb.compression.per.level", "NO_COMPRESSION");
  }

  static void build(StreamExecutionEnvironment env, long events, boolean skewed) {
    var keys = new GeneratedSource<Long>(events, event -> accountOf(event, events / 2, skewed));
    env.fromSource(keys, WatermarkStrategy.noWatermarks(), "events", Types.LONG)
        .keyBy(key -> key, Types.LONG)
        .process(new Count())
        .sinkTo(new Blackhole<>((hash, ts) -> hash));
  }

  private static long accountOf(long event, long keys, boolean skewed) {
    long rank = event < keys ? event : Hash.mix(event) >>> 1;
    if (event >= keys && skewed) {
      long width = (Hash.mix(rank) >>> 1) % (Long.SIZE - Long.numberOfLeadingZeros(keys));
      rank = (1L << width) - 1 + rank % (1L << width);
    }
    return rank % keys * STRIDE % keys;
  }

  private static final class Count extends KeyedProcessFunction<Long, Long, Long> {
    private transient ValueState<byte[]> account;

    @Override
    public void open(OpenContext context) {
      account = getRuntimeContext().getState(new ValueStateDescriptor<>("account", PrimitiveArrayTypeInfo.BYTE_PRIMITIVE_ARRAY_TYPE_INFO));
    }

    @Override
    public void processElement(Long key, Context context, Collector<Long> out) throws Exception {
      byte[] found = account.value();
      var data = ByteBuffer.wrap(found == null ? new byte[SIZE] : found);
      for (int at = Long.BYTES; found == null && at < SIZE; at += Long.BYTES) {
        data.putLong(at, Hash.mix(key + ((long) at << 40)));
      }
      long updates = data.getLong(0) + 1;
      account.update(data.putLong(0, updates).array());
      out.collect(Hash.row(key, updates));
    }
  }
}
