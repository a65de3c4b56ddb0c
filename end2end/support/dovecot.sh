#!/usr/bin/env bash
# dovecot.sh FOLDER PASSWORD PORT [TLS_PORT]: serves the maildir FOLDER/mail to the user `ann` on loopback, until
# it is sent SIGTERM. With TLS_PORT it takes FOLDER/cert.pem and FOLDER/key.pem, and PORT offers STARTTLS.
set -euo pipefail
folder=$1 password=$2 port=$3 tls_port=${4:-0}

# Dovecot refuses to read mail as root.
user=$(id -un) demote=()
if [ "$(id -u)" = 0 ]; then
  user=nobody
  demote=(setpriv --reuid nobody --regid "$(id -g nobody)" --clear-groups)
fi
ssl="ssl = no"
if [ "$tls_port" != 0 ]; then
  ssl=$(printf 'ssl = yes\nssl_cert = <%s/cert.pem\nssl_key = <%s/key.pem' "$folder" "$folder")
fi

echo "ann:{PLAIN}$password" >"$folder/users"
cat >"$folder/dovecot.conf" <<END
base_dir = $folder/run
state_dir = $folder/run
log_path = $folder/log
protocols = imap
listen = 127.0.0.1
$ssl
default_internal_user = $user
default_internal_group = $(id -gn "$user")
default_login_user = $user
first_valid_uid = 1
auth_failure_delay = 0
mail_max_userip_connections = 100
mail_location = maildir:$folder/mail
namespace inbox {
  inbox = yes
  mailbox Sent {
    special_use = \\Sent
    auto = create
  }
}
passdb {
  driver = passwd-file
  args = $folder/users
}
userdb {
  driver = static
  args = home=$folder
}
service anvil {
  chroot =
  unix_listener anvil-auth-penalty {
    mode = 0
  }
}
service imap-login {
  chroot =
  inet_listener imap {
    port = $port
  }
  inet_listener imaps {
    port = $tls_port
  }
}
END
chown -R "$user" "$folder"
exec "${demote[@]}" /usr/sbin/dovecot -F -c "$folder/dovecot.conf"
