import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.ArrayList;
import java.util.Base64;
import java.util.List;
import java.util.Objects;
import org.apache.rocketmq.client.consumer.DefaultMQPullConsumer;
import org.apache.rocketmq.client.consumer.PullStatus;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.SendStatus;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageClientIDSetter;
import org.apache.rocketmq.common.message.MessageConst;
import org.apache.rocketmq.common.message.MessageQueue;

/**
 * Sends or reads messages with Apache's Java client, on queue 0 of broker-a.
 *
 * <pre>
 * send TOPIC MODE...   sends standard input once for each mode (PLAIN, BATCH, ZLIB, LZ4, ZSTD)
 * read TOPIC TAGS...   prints the queue once for each tag expression
 * queues TOPIC IDS...  prints those queues in place of queue 0
 * </pre>
 *
 * A message is a line of fields between tabs: id, tag, keys, body in Base64, and the name and value of each property.
 */
@SuppressWarnings("deprecation")
public class Peer {
    public static void main(String[] args) {
        try {
            var queue = new MessageQueue(args[1], "broker-a", 0);
            var lines = new BufferedReader(new InputStreamReader(System.in, UTF_8)).lines().toList();
            for (String argument : List.of(args).subList(2, args.length)) {
                if (args[0].equals("send")) {
                    send(queue, argument, lines);
                } else if (args[0].equals("queues")) {
                    read(new MessageQueue(args[1], "broker-a", Integer.parseInt(argument)), "*");
                } else {
                    read(queue, argument);
                }
            }
        } catch (Exception e) {
            e.printStackTrace();
            System.exit(1);
        }
        System.exit(0);
    }

    static void send(MessageQueue queue, String mode, List<String> lines) throws Exception {
        boolean compress = !mode.equals("PLAIN") && !mode.equals("BATCH");
        // The setter for this moved between 4.9 and 5.
        System.setProperty("rocketmq.message.compressType", compress ? mode : "ZLIB");
        var producer = new DefaultMQProducer("java-" + mode);
        producer.setCompressMsgBodyOverHowmuch(compress ? 1 : Integer.MAX_VALUE);
        producer.setSendMsgTimeout(60_000);
        producer.start();
        var messages = lines.stream().map(line -> parse(queue.getTopic(), line)).toList();
        if (mode.equals("BATCH")) {
            check(producer.send(messages, queue).getSendStatus());
        } else {
            for (var message : messages) {
                check(producer.send(message, queue).getSendStatus());
            }
        }
    }

    static void check(SendStatus status) {
        if (status != SendStatus.SEND_OK) {
            throw new IllegalStateException(status.toString());
        }
    }

    static void read(MessageQueue queue, String tags) throws Exception {
        var consumer = new DefaultMQPullConsumer("java-" + queue.getQueueId() + "-" + Integer.toHexString(tags.hashCode()));
        consumer.start();
        for (long offset = 0; ; ) {
            var result = consumer.pull(queue, tags, offset, 32, 60_000);
            if (result.getPullStatus() == PullStatus.NO_NEW_MSG) {
                return;
            }
            if (result.getPullStatus() == PullStatus.FOUND) {
                result.getMsgFoundList().forEach(Peer::print);
            }
            offset = result.getNextBeginOffset();
        }
    }

    static Message parse(String topic, String line) {
        String[] fields = line.split("\t", -1);
        var message = new Message(topic, fields[1], fields[2], Base64.getDecoder().decode(fields[3]));
        for (int i = 4; i < fields.length; i += 2) {
            message.putUserProperty(fields[i], fields[i + 1]);
        }
        return message;
    }

    static void print(Message message) {
        var fields = new ArrayList<>(List.of(
            MessageClientIDSetter.getUniqID(message), Objects.toString(message.getTags(), ""),
            Objects.toString(message.getKeys(), ""), Base64.getEncoder().encodeToString(message.getBody())));
        message.getProperties().forEach((name, value) -> {
            // The brokers' own CLUSTER is missing from the client's list of system properties.
            if (!MessageConst.STRING_HASH_SET.contains(name) && !name.equals(MessageConst.PROPERTY_CLUSTER)) {
                fields.addAll(List.of(name, value));
            }
        });
        System.out.println(String.join("\t", fields));
    }
}
