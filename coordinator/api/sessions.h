/* The dashboard's session cookie. */
#pragma once

#define SESSION_COOKIE "__Host-refit"
