package yardstick;

import org.apache.rocketmq.client.consumer.DefaultLitePullConsumer;
import org.apache.rocketmq.common.consumer.ConsumeFromWhere;
import org.apache.rocketmq.common.message.MessageExt;

/** Drains a topic with the Java client. Arguments: topic, messages, pull threads. */
public final class LitePull {
  private static final long WARM_UP = 2_000_000;

  private LitePull() {}

  public static void main(String[] args) throws Exception {
    if (System.getProperty("rocketmq.namesrv.addr", "").isEmpty()) {
      // Without it the client would ask a public web address for a name server.
      throw new IllegalArgumentException("set -Drocketmq.namesrv.addr");
    }
    long messages = Long.parseLong(args[1]);
    int threads = Integer.parseInt(args[2]);
    start(args[0], threads, Math.min(WARM_UP, messages), false).shutdown();
    start(args[0], threads, messages, true);
    Meter.sinkDone(0, 0);
    System.out.println(Meter.report());
    System.exit(0);
  }

  /** Returns once the consumer has read so many messages. */
  private static DefaultLitePullConsumer start(String topic, int threads, long messages, boolean timed) throws Exception {
    var consumer = new DefaultLitePullConsumer("lite-" + System.nanoTime());
    consumer.setConsumeFromWhere(ConsumeFromWhere.CONSUME_FROM_FIRST_OFFSET);
    consumer.setAutoCommit(false);
    consumer.setPullBatchSize(32);
    consumer.setPullThreadNums(threads);
    // Passing any of these three limits stalls a queue for 50 ms.
    consumer.setPullThresholdForAll(1_000_000);
    consumer.setPullThresholdForQueue(65_535);
    consumer.setConsumeMaxSpan(65_535);
    consumer.subscribe(topic, "*");
    consumer.start();
    for (long read = 0; read < messages; ) {
      var batch = consumer.poll(1000);
      for (MessageExt message : batch) {
        byte[] body = message.getBody();
        if (body[0] != '{' || body[body.length - 1] != '}') {
          throw new IllegalStateException("not an order: " + new String(body));
        }
      }
      read += batch.size();
      if (timed && !batch.isEmpty()) {
        Meter.read(batch.size());
      }
    }
    return consumer;
  }
}
