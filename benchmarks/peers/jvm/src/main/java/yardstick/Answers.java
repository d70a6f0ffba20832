package yardstick;

import com.alibaba.fastjson2.JSON;
import com.alibaba.fastjson2.JSONWriter;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.api.EnvironmentSettings;
import org.apache.flink.table.api.TableEnvironment;
import org.apache.flink.table.api.TableResult;
import org.apache.flink.table.functions.ScalarFunction;
import org.apache.flink.types.Row;
import org.apache.flink.types.RowKind;

/** Reads a statement of Flink SQL from each line, as a JSON string, and writes a line with its final rows or its error. */
public final class Answers {
  private Answers() {}

  /** The function of Nexmark's q14. */
  public static final class CountChar extends ScalarFunction {
    public Long eval(String text, String letter) {
      return text.chars().filter(c -> c == letter.charAt(0)).count();
    }
  }

  /** Takes a folder for temporary files. */
  public static void main(String[] args) throws Exception {
    Configuration flink = Main.configuration(Path.of(args[0]));
    flink.setString("pipeline.generic-types", "true");
    flink.setString("pipeline.object-reuse", "false");
    flink.setString("parallelism.default", "1");
    flink.setString("table.local-time-zone", "UTC");
    var tables = TableEnvironment.create(EnvironmentSettings.newInstance().inStreamingMode().withConfiguration(flink).build());
    tables.createTemporarySystemFunction("count_char", CountChar.class);
    var in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    var out = new PrintStream(System.out, true, StandardCharsets.UTF_8);
    for (String line = in.readLine(); line != null; line = in.readLine()) {
      Map<String, Object> answer;
      try {
        answer = answer(tables.executeSql(JSON.parseObject(line, String.class)));
      } catch (Exception | AssertionError e) {
        Throwable cause = e;
        while (cause.getCause() != null) {
          cause = cause.getCause();
        }
        answer = Map.of("error", cause.toString());
      }
      out.println(JSON.toJSONString(answer, JSONWriter.Feature.WriteNulls, JSONWriter.Feature.WriteBigDecimalAsPlain));
    }
    System.exit(0);
  }

  private static Map<String, Object> answer(TableResult result) throws Exception {
    Map<List<Object>, Integer> counts = new LinkedHashMap<>();
    try (var changes = result.collect()) {
      changes.forEachRemaining(row -> counts.merge(cells(row), row.getKind() == RowKind.INSERT || row.getKind() == RowKind.UPDATE_AFTER ? 1 : -1, Integer::sum));
    }
    List<List<Object>> rows = new ArrayList<>();
    counts.forEach((row, times) -> rows.addAll(Collections.nCopies(times, row)));
    var schema = result.getResolvedSchema();
    return Map.of("names", schema.getColumnNames(), "types", schema.getColumnDataTypes().stream().map(Object::toString).toList(), "rows", rows);
  }

  private static List<Object> cells(Row row) {
    List<Object> cells = new ArrayList<>();
    for (int i = 0; i < row.getArity(); i++) {
      cells.add(plain(row.getField(i)));
    }
    return cells;
  }

  private static Object plain(Object value) {
    if (value instanceof LocalDateTime time) {
      return DateTimeFormatter.ISO_OFFSET_DATE_TIME.format(time.atOffset(ZoneOffset.UTC));
    } else if (value instanceof Instant time) {
      return plain(LocalDateTime.ofInstant(time, ZoneOffset.UTC));
    } else if (value instanceof Object[] items) {
      return Arrays.stream(items).map(Answers::plain).toList();
    }
    return value instanceof LocalDate ? value.toString() : value;
  }
}
