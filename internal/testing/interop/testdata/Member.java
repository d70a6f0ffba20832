import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import org.apache.rocketmq.client.consumer.DefaultLitePullConsumer;
import org.apache.rocketmq.common.consumer.ConsumeFromWhere;

/**
 * Member TOPIC GROUP FILE is a lite pull consumer with the default allocation. It appends the queue id and the body of
 * each message to FILE, and ends when FILE.stop exists.
 */
public class Member {
    public static void main(String[] args) {
        try {
            var consumer = new DefaultLitePullConsumer(args[1]);
            consumer.setConsumeFromWhere(ConsumeFromWhere.CONSUME_FROM_FIRST_OFFSET);
            consumer.subscribe(args[0], "*");
            consumer.start();
            while (!Files.exists(Path.of(args[2] + ".stop"))) {
                for (var message : consumer.poll(100)) {
                    var line = message.getQueueId() + " " + new String(message.getBody(), UTF_8) + "\n";
                    Files.writeString(Path.of(args[2]), line, StandardOpenOption.APPEND);
                }
            }
            consumer.shutdown();
        } catch (Exception e) {
            e.printStackTrace();
            System.exit(1);
        }
        System.exit(0);
    }
}
