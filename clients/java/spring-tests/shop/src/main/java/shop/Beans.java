package shop;

import java.util.Arrays;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.context.ConfigurableApplicationContext;

/** An application that only names the beans that the starter has defined. */
@EnableAutoConfiguration
public class Beans {
    public static void main(String[] arguments) {
        try (ConfigurableApplicationContext context = SpringApplication.run(Beans.class, arguments)) {
            Console.say("beans " + Arrays.stream(context.getBeanDefinitionNames())
                    .filter(name -> name.matches("dlock[A-Z]\\w+")).sorted().toList());
        }
    }
}
