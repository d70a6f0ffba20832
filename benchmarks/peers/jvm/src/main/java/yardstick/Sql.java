package yardstick;

import com.alibaba.fastjson2.JSON;
import com.alibaba.fastjson2.JSONObject;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.zip.CRC32;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.runtime.jobgraph.JobGraph;
import org.apache.flink.runtime.minicluster.MiniCluster;
import org.apache.flink.runtime.minicluster.MiniClusterConfiguration;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.util.FileUtils;

/** Nexmark's q0 in Flink SQL, from a file of nested JSON to JSON Lines files. */
final class Sql {
  /** Only the last pass is timed, when the JVM has compiled. */
  private static final int PASSES = 3;

  // Times stay text, as they do in the job file, so that neither side parses them.
  private static final String EVENTS = """
      CREATE TABLE events (
        event_type INT,
        person ROW<id BIGINT, name STRING, emailAddress STRING, creditCard STRING, city STRING, state STRING,
          `dateTime` STRING, extra STRING>,
        auction ROW<id BIGINT, itemName STRING, description STRING, initialBid BIGINT, reserve BIGINT,
          `dateTime` STRING, expires STRING, seller BIGINT, category BIGINT, extra STRING>,
        bid ROW<auction BIGINT, bidder BIGINT, price BIGINT, channel STRING, url STRING, `dateTime` STRING, extra STRING>
      ) WITH ('connector' = 'filesystem', 'format' = 'json', 'path' = '%s')""";
  private static final String BIDS = """
      CREATE TABLE bids (auction BIGINT, bidder BIGINT, price BIGINT, `dateTime` STRING, extra STRING)
      WITH ('connector' = 'filesystem', 'format' = 'json', 'path' = '%s')""";
  private static final String Q0 = """
      INSERT INTO bids
      SELECT bid.auction, bid.bidder, bid.price, bid.`dateTime`, bid.extra FROM events WHERE event_type = 2""";

  private Sql() {}

  /** Returns the line of figures. Planning and the cluster's start are outside the time. */
  static String run(Configuration flink, int parallelism, Path file, long events) throws Exception {
    Path folder = Files.createTempDirectory("bids");
    var settings = new MiniClusterConfiguration.Builder().setConfiguration(flink).setCommonBindAddress("127.0.0.1")
        .setNumTaskManagers(1).setNumSlotsPerTaskManager(parallelism).build();
    try (var cluster = new MiniCluster(settings)) {
      cluster.start();
      Path out = folder.resolve("out");
      for (int pass = 1; pass <= PASSES; pass++) {
        FileUtils.deleteDirectory(out.toFile());
        JobGraph job = plan(flink, parallelism, file, out);
        Meter.begin(events);
        cluster.executeJobBlocking(job);
        Meter.sinkDone(0, 0);
      }
      return Meter.report() + " " + answer(out);
    } finally {
      FileUtils.deleteDirectoryQuietly(folder.toFile());
    }
  }

  private static JobGraph plan(Configuration flink, int parallelism, Path file, Path out) {
    var env = StreamExecutionEnvironment.createLocalEnvironment(parallelism, flink);
    var tables = StreamTableEnvironment.create(env);
    tables.executeSql(EVENTS.formatted(file.toAbsolutePath()));
    tables.executeSql(BIDS.formatted(out));
    tables.createStatementSet().addInsertSql(Q0).attachAsDataStream();
    return env.getStreamGraph().getJobGraph();
  }

  /** Counts the rows of the finished files, and adds up their CRC-32s. */
  private static String answer(Path out) throws IOException {
    long rows = 0;
    long checksum = 0;
    try (DirectoryStream<Path> parts = Files.newDirectoryStream(out, "part-*")) {
      for (Path part : parts) {
        try (var lines = Files.newBufferedReader(part)) {
          for (String line = lines.readLine(); line != null; line = lines.readLine()) {
            rows++;
            checksum += hash(JSON.parseObject(line));
          }
        }
      }
    }
    return "rows=" + rows + " checksum=" + checksum;
  }

  private static long hash(JSONObject bid) {
    var crc = new CRC32();
    crc.update(String.join(",", bid.getString("auction"), bid.getString("bidder"), bid.getString("price"),
        bid.getString("dateTime"), bid.getString("extra")).getBytes(StandardCharsets.UTF_8));
    return crc.getValue();
  }
}
