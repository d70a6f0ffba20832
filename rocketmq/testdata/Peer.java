import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import org.apache.rocketmq.client.consumer.DefaultLitePullConsumer;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.common.compression.CompressionType;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.common.message.MessageQueue;

/** Apache's Java client as the other side: it writes to two topics, and prints the first messages of a third. */
public class Peer {
    public static void main(String[] args) throws Exception {
        write(args[0], args[1]);
        read(args[2], Integer.parseInt(args[3]));
        System.exit(0);
    }

    static MessageQueue queue(String topic) {
        return new MessageQueue(topic, "broker-a", 0);
    }

    static Message message(String topic, int n, int repeats) {
        Message message = new Message(topic, "tag" + n, "k " + n, ("body" + n).repeat(repeats).getBytes(StandardCharsets.UTF_8));
        message.putUserProperty("n", "\u00e9" + n);
        return message;
    }

    static void write(String plain, String batched) throws Exception {
        DefaultMQProducer producer = new DefaultMQProducer("java-writer");
        producer.setSendMsgTimeout(30_000);
        producer.start();
        int n = 0;
        for (CompressionType codec : List.of(CompressionType.ZLIB, CompressionType.LZ4, CompressionType.ZSTD)) {
            producer.setCompressType(codec);
            producer.send(message(plain, n++, 13_000), queue(plain));
        }
        for (int first = 0; first < 100; first += 10) {
            List<Message> batch = new ArrayList<>();
            for (n = first; n < first + 10; n++) {
                batch.add(message(batched, n, 1));
            }
            producer.send(batch, queue(batched));
        }
    }

    static void read(String topic, int count) throws Exception {
        DefaultLitePullConsumer consumer = new DefaultLitePullConsumer("java-reader");
        consumer.setConsumeFromWhere(org.apache.rocketmq.common.consumer.ConsumeFromWhere.CONSUME_FROM_FIRST_OFFSET);
        consumer.start();
        consumer.assign(List.of(queue(topic)));
        while (count > 0) {
            for (MessageExt m : consumer.poll()) {
                System.out.println(String.join("|", "read", new String(m.getBody(), StandardCharsets.UTF_8), m.getMsgId(),
                    m.getTags(), m.getKeys(), m.getUserProperty("n"), m.getProperty("__SHARDINGKEY")));
                count--;
            }
        }
    }
}
