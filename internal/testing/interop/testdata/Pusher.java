import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.listener.ConsumeConcurrentlyStatus;
import org.apache.rocketmq.client.consumer.listener.MessageListenerConcurrently;
import org.apache.rocketmq.common.consumer.ConsumeFromWhere;

/** Pusher TOPIC GROUP FILE is a classic push consumer. It appends a line to FILE for each message, and ends when FILE.stop exists. */
public class Pusher {
    public static void main(String[] args) {
        try {
            var consumer = new DefaultMQPushConsumer(args[1]);
            consumer.setConsumeFromWhere(ConsumeFromWhere.CONSUME_FROM_FIRST_OFFSET);
            consumer.subscribe(args[0], "*");
            consumer.registerMessageListener((MessageListenerConcurrently) (messages, context) -> {
                try {
                    Files.writeString(Path.of(args[2]), "read\n".repeat(messages.size()), StandardOpenOption.APPEND);
                    return ConsumeConcurrentlyStatus.CONSUME_SUCCESS;
                } catch (java.io.IOException e) {
                    return ConsumeConcurrentlyStatus.RECONSUME_LATER;
                }
            });
            consumer.start();
            while (!Files.exists(Path.of(args[2] + ".stop"))) {
                Thread.sleep(100);
            }
            consumer.shutdown();
        } catch (Exception e) {
            e.printStackTrace();
            System.exit(1);
        }
        System.exit(0);
    }
}
